//! Reads OpenCV's dialect of YAML into a tree, event by event, so that a number never costs more than a number.

use std::cell::Cell;

use yaml_rust2::parser::{Event, Parser};

use super::ExchangeError;
use super::tree::{Budget, Node, holds_numbers, within};

/// The parser buffers all that it reads ahead, and some documents would have it read to the end.
const MAX_LOOKAHEAD: usize = 65_536;

pub fn parse(text: &str) -> Result<Node, ExchangeError> {
    // OpenCV 4 starts with `%YAML:1.0`, which is not YAML. The line break stays, for the line numbers.
    let text = if text.starts_with("%YAML") { text.trim_start_matches(|c| c != '\n') } else { text };
    let lookahead = Cell::new(0);
    let chars =
        standard_escapes(text).take_while(|_| lookahead.replace(lookahead.get() + 1) <= MAX_LOOKAHEAD);
    let mut reader = Reader { parser: Parser::new(chars), lookahead: &lookahead, budget: Budget::default() };
    loop {
        match reader.next()? {
            Event::StreamStart | Event::DocumentStart => {}
            event => return reader.node(event, 0),
        }
    }
}

/// OpenCV writes an apostrophe as `\'`, which YAML does not allow.
fn standard_escapes(text: &str) -> impl Iterator<Item = char> {
    let mut chars = text.chars();
    let mut escaped = false;
    std::iter::from_fn(move || {
        let char = chars.next()?;
        escaped = char == '\\' && !escaped;
        if escaped && chars.as_str().starts_with('\'') {
            escaped = false;
            return chars.next();
        }
        Some(char)
    })
}

struct Reader<'a, T> {
    parser: Parser<T>,
    /// Characters read since the last event.
    lookahead: &'a Cell<usize>,
    budget: Budget,
}

impl<T: Iterator<Item = char>> Reader<'_, T> {
    fn next(&mut self) -> Result<Event, ExchangeError> {
        let event = self.parser.next_token();
        within(self.lookahead.take(), MAX_LOOKAHEAD, "characters in one value")?;
        event.map(|(event, _)| event).map_err(ExchangeError::damaged)
    }

    fn node(&mut self, first: Event, depth: usize) -> Result<Node, ExchangeError> {
        self.budget.node(depth)?;
        let keyed = match first {
            Event::Scalar(text, ..) => return Ok(Node::Text(text)),
            Event::MappingStart(..) => true,
            Event::SequenceStart(..) => false,
            Event::Alias(_) => {
                return Err(ExchangeError::damaged("it has an alias, which OpenCV never writes"));
            }
            _ => return Err(ExchangeError::damaged("it ends too soon")),
        };
        let mut entries = Vec::new();
        loop {
            let (key, first) = match self.next()? {
                Event::MappingEnd | Event::SequenceEnd => return Ok(Node::Branch(entries)),
                Event::Scalar(key, ..) if keyed => (key, self.next()?),
                _ if keyed => return Err(ExchangeError::damaged("it has a key that is not text")),
                item => (String::new(), item),
            };
            let value = match first {
                Event::SequenceStart(..) if holds_numbers(&key) => self.numbers()?,
                _ => self.node(first, depth + 1)?,
            };
            entries.push((key, value));
        }
    }

    fn numbers(&mut self) -> Result<Node, ExchangeError> {
        self.budget.node(0)?;
        let mut numbers = Vec::new();
        loop {
            match self.next()? {
                Event::Scalar(text, ..) => numbers.push(self.budget.number(&text)?),
                Event::SequenceEnd => return Ok(Node::Numbers(numbers)),
                _ => return Err(ExchangeError::damaged("a matrix holds something other than numbers")),
            }
        }
    }
}
