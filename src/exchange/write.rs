//! Writes a model in the form that both OpenCV 4 and OpenCV 5 read.

use std::fmt::Debug;
use std::io::{self, BufWriter, Write};

use super::OpenCvModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Yaml,
    Xml,
}

/// Control characters in a name, which OpenCV cannot read back, become U+FFFD.
pub fn write_opencv(model: &OpenCvModel, syntax: Syntax, out: &mut dyn Write) -> io::Result<()> {
    let (pixels, components) = (model.mean.len(), model.eigenvalues.len());
    if components == 0 || model.basis.len() != components * pixels {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "OpenCV needs a model with an eigenface"));
    }
    // OpenCV takes 0 for no threshold, the opposite of what it means here.
    let threshold = model.threshold.map_or(f64::MAX, |value| value.max(f32::MIN_POSITIVE).into());
    let eigenvectors = (0..pixels).flat_map(|pixel| model.basis.iter().skip(pixel).step_by(pixels));

    let mut file = Storage { out: BufWriter::new(out), syntax, depth: 0 };
    file.document(|file| {
        file.scalar("threshold", &format!("{threshold:?}"))?;
        file.scalar("num_components", &components.to_string())?;
        file.matrix("mean", [1, pixels], "d", &model.mean)?;
        file.matrix("eigenvalues", [components, 1], "d", &model.eigenvalues)?;
        file.matrix("eigenvectors", [pixels, components], "d", eigenvectors)?;
        file.list("projections", &model.projections, |file, weights| {
            file.matrix(ITEM, [1, weights.len()], "d", weights)
        })?;
        file.matrix("labels", [model.labels.len(), 1], "i", &model.labels)?;
        file.list("labelsInfo", &model.names, |file, (label, name)| {
            file.branch(ITEM, None, |file| {
                file.scalar("label", &label.to_string())?;
                file.scalar("value", &quote(name, syntax))
            })
        })
    })
}

/// The key of an item in a list.
const ITEM: &str = "_";

struct Storage<'a> {
    out: BufWriter<&'a mut dyn Write>,
    syntax: Syntax,
    depth: usize,
}

impl Storage<'_> {
    fn document(&mut self, content: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let (start, end) = match self.syntax {
            Syntax::Yaml => ("%YAML:1.0\n---", "\n"),
            Syntax::Xml => ("<?xml version=\"1.0\"?>\n<opencv_storage>", "\n</opencv_storage>\n"),
        };
        self.out.write_all(start.as_bytes())?;
        self.branch("opencv_eigenfaces", None, content)?;
        self.out.write_all(end.as_bytes())?;
        self.out.flush()
    }

    fn new_line(&mut self) -> io::Result<()> {
        write!(self.out, "\n{:1$}", "", 2 * self.depth)
    }

    fn branch(
        &mut self,
        key: &str,
        tag: Option<&str>,
        content: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.new_line()?;
        match (self.syntax, tag) {
            (Syntax::Xml, None) => write!(self.out, "<{key}>")?,
            (Syntax::Xml, Some(tag)) => write!(self.out, "<{key} type_id=\"{tag}\">")?,
            (Syntax::Yaml, _) if key == ITEM => write!(self.out, "-")?,
            (Syntax::Yaml, _) => write!(self.out, "{key}:")?,
        }
        if let (Syntax::Yaml, Some(tag)) = (self.syntax, tag) {
            write!(self.out, " !!{tag}")?;
        }
        self.depth += 1;
        content(self)?;
        self.depth -= 1;
        match self.syntax {
            Syntax::Xml => write!(self.out, "</{key}>"),
            Syntax::Yaml => Ok(()),
        }
    }

    fn yaml_only(&mut self, text: &str) -> io::Result<()> {
        if self.syntax == Syntax::Yaml { self.out.write_all(text.as_bytes()) } else { Ok(()) }
    }

    fn scalar(&mut self, key: &str, text: &str) -> io::Result<()> {
        self.branch(key, None, |file| {
            file.yaml_only(" ")?;
            file.out.write_all(text.as_bytes())
        })
    }

    fn list<T>(
        &mut self,
        key: &str,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut items = items.into_iter().peekable();
        self.branch(key, None, |file| match items.peek() {
            None => file.yaml_only(" []"),
            Some(_) => items.try_for_each(|item| write(file, item)),
        })
    }

    /// `Debug` gives the shortest text that reads back as the same number.
    fn matrix(
        &mut self,
        key: &str,
        [rows, columns]: [usize; 2],
        element: &str,
        numbers: impl IntoIterator<Item = impl Debug>,
    ) -> io::Result<()> {
        self.branch(key, Some("opencv-matrix"), |file| {
            file.scalar("rows", &rows.to_string())?;
            file.scalar("cols", &columns.to_string())?;
            file.scalar("dt", element)?;
            file.branch("data", None, |file| {
                file.yaml_only(" [")?;
                for (index, number) in numbers.into_iter().enumerate() {
                    file.yaml_only(if index == 0 { "" } else { "," })?;
                    if index % 8 == 0 {
                        file.new_line()?;
                    }
                    write!(file.out, " {number:?}")?;
                }
                file.yaml_only(" ]")
            })
        })
    }
}

fn quote(name: &str, syntax: Syntax) -> String {
    let mut quoted = String::from('"');
    for char in name.chars() {
        match (syntax, char) {
            (Syntax::Yaml, '"' | '\\') => quoted.extend(['\\', char]),
            (Syntax::Xml, '"') => quoted.push_str("&quot;"),
            (Syntax::Xml, '\'') => quoted.push_str("&apos;"),
            (Syntax::Xml, '&') => quoted.push_str("&amp;"),
            (Syntax::Xml, '<') => quoted.push_str("&lt;"),
            (Syntax::Xml, '>') => quoted.push_str("&gt;"),
            (_, '\0'..' ' | '\u{fffe}' | '\u{ffff}') => quoted.push(char::REPLACEMENT_CHARACTER),
            _ => quoted.push(char),
        }
    }
    quoted + "\""
}
