//! Reads OpenCV's XML into a tree.

use roxmltree::{Document, ParsingOptions};

use super::ExchangeError;
use super::tree::{Budget, MAX_NODES, Node, holds_numbers, within};

pub fn parse(text: &str) -> Result<Node, ExchangeError> {
    // The parser sets memory aside for every tag and attribute before it applies any limit.
    within(text.bytes().filter(|byte| matches!(byte, b'<' | b'=')).count(), MAX_NODES, "entries")?;
    let options = ParsingOptions { attributes_limit: 16, namespaces_limit: 16, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(ExchangeError::damaged)?;
    node(document.root_element(), 0, &mut Budget::default())
}

fn node(element: roxmltree::Node, depth: usize, budget: &mut Budget) -> Result<Node, ExchangeError> {
    budget.node(depth)?;
    if element.first_element_child().is_some() {
        let children = element.children().filter(roxmltree::Node::is_element);
        let entries =
            children.map(|child| Ok((child.tag_name().name().into(), node(child, depth + 1, budget)?)));
        return entries.collect::<Result<_, _>>().map(Node::Branch);
    }
    let text = element.text().unwrap_or_default().trim_ascii();
    if holds_numbers(element.tag_name().name()) {
        let numbers = text.split_ascii_whitespace().map(|word| budget.number(word));
        return numbers.collect::<Result<_, _>>().map(Node::Numbers);
    }
    let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Ok(Node::Text(unquoted.unwrap_or(text).into()))
}
