//! The tree that OpenCV's `FileStorage` writes, whichever its syntax, and the bounds on building one.

use super::ExchangeError;

/// A model file is five levels deep.
const MAX_DEPTH: usize = 16;
/// Room for 250,000 faces.
pub const MAX_NODES: usize = 4_000_000;
/// More than a gibibyte of real output holds.
const MAX_NUMBERS: usize = 100_000_000;

pub enum Node {
    Text(String),
    Numbers(Vec<f64>),
    /// A mapping or a list. The keys of a list mean nothing.
    Branch(Vec<(String, Node)>),
}

/// A matrix's numbers, row by row.
pub struct Matrix<'a> {
    pub shape: Vec<usize>,
    pub numbers: &'a [f64],
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn field(&self, key: &str) -> Result<&Node, ExchangeError> {
        self.get(key).ok_or_else(|| ExchangeError::damaged(format!("`{key}` is missing")))
    }

    pub fn items(&self) -> impl Iterator<Item = &Node> {
        self.entries().iter().map(|(_, node)| node)
    }

    fn entries(&self) -> &[(String, Node)] {
        match self {
            Node::Branch(entries) => entries,
            _ => &[],
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Node::Text(text) => text,
            _ => "",
        }
    }

    pub fn integer<T: std::str::FromStr>(&self, key: &str) -> Result<T, ExchangeError> {
        let text = self.field(key)?.text();
        text.parse().map_err(|_| ExchangeError::damaged(format!("`{key}` cannot be {text:?}")))
    }

    /// Reads an `opencv-matrix`, or the `opencv-nd-matrix` that OpenCV 5 uses for a vector.
    pub fn matrix(&self, name: &str) -> Result<Matrix<'_>, ExchangeError> {
        let shape = match self.get("sizes") {
            Some(Node::Numbers(sizes)) if sizes.len() <= 2 => {
                sizes.iter().map(|&size| size as usize).collect()
            }
            _ => vec![self.integer("rows")?, self.integer("cols")?],
        };
        let Node::Numbers(numbers) = self.field("data")? else {
            return Err(ExchangeError::damaged(format!("the data of `{name}` is not a list of numbers")));
        };
        if shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size)) != Some(numbers.len()) {
            let count = numbers.len();
            return Err(ExchangeError::damaged(format!(
                "`{name}` has the shape {shape:?} but {count} numbers"
            )));
        }
        if let Some(number) = numbers.iter().find(|&&number| !(number as f32).is_finite()) {
            return Err(ExchangeError::damaged(format!("`{name}` holds {number:e}")));
        }
        Ok(Matrix { shape, numbers })
    }
}

/// Whether the value under `key` is a list of numbers.
pub fn holds_numbers(key: &str) -> bool {
    key == "data" || key == "sizes"
}

/// Parses a number as OpenCV spells it.
pub fn number(text: &str) -> Result<f64, ExchangeError> {
    match text {
        ".Inf" => Ok(f64::INFINITY),
        "-.Inf" => Ok(f64::NEG_INFINITY),
        ".Nan" => Ok(f64::NAN),
        _ => text.parse().map_err(|_| ExchangeError::damaged(format!("expected a number, found {text:?}"))),
    }
}

/// Counts what a parser has built, so that no file can ask for unbounded memory or stack.
#[derive(Default)]
pub struct Budget {
    nodes: usize,
    numbers: usize,
}

impl Budget {
    pub fn node(&mut self, depth: usize) -> Result<(), ExchangeError> {
        self.nodes += 1;
        within(depth, MAX_DEPTH, "levels")?;
        within(self.nodes, MAX_NODES, "entries")
    }

    pub fn number(&mut self, text: &str) -> Result<f64, ExchangeError> {
        self.numbers += 1;
        within(self.numbers, MAX_NUMBERS, "numbers")?;
        number(text)
    }
}

pub fn within(count: usize, limit: usize, what: &'static str) -> Result<(), ExchangeError> {
    if count <= limit { Ok(()) } else { Err(ExchangeError::TooLarge { what, limit }) }
}
