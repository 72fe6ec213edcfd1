//! Lists of pictures and names: `path,name`, OpenCV's `path;label`, and what spreadsheets save.
//!
//! The separator and the column of paths are the ones under which the most cells are files. The column of
//! names is known by its heading, or by being the only other one. Paths are relative to the list.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use unicode_normalization::UnicodeNormalization;

use super::roster::Labels;

const MAX_BYTES: u64 = 256 << 20;
/// Rows that decide the separator and the columns.
const SAMPLE: usize = 200;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// The surest first.
const NAME_HEADINGS: [&str; 8] =
    ["person", "personname", "name", "fullname", "label", "subject", "identity", "id"];
const PATH_HEADINGS: [&str; 8] =
    ["path", "file", "filename", "filepath", "image", "imagepath", "photo", "picture"];

pub struct Columns<'a> {
    pub name: Option<&'a str>,
    pub labels: &'a [String],
}

pub struct Listed {
    pub file: PathBuf,
    pub person: Result<String>,
    pub labels: Labels,
}

struct Row {
    line: u64,
    cells: csv::StringRecord,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cell(column).is_empty())
    }

    /// The column with this heading, whatever its letter case and spacing.
    fn find(&self, heading: &str) -> Option<usize> {
        let plain = |text: &str| text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        self.filled().find(|&column| plain(self.cell(column)) == plain(heading))
    }
}

pub fn read(list: &Path, columns: &Columns) -> Result<Vec<Listed>> {
    let mut bytes = Vec::new();
    File::open(list)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "a list may have {} MiB at most; split it", MAX_BYTES >> 20);
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "not a picture, nor a list in UTF-8; save a list as \"CSV UTF-8\""
    );
    parse(&text, list.parent().unwrap_or(list), columns)
}

fn parse(text: &str, folder: &Path, columns: &Columns) -> Result<Vec<Listed>> {
    let (separator, paths) = choose_paths(text, folder).context(
        "no row names a picture and a person; write rows of `path,name`, with paths relative to the list",
    )?;
    let mut rows: Vec<_> = rows(text, separator).collect();
    rows.retain(|row| {
        !row.cell(0).starts_with('#') || is_header(row, paths) || locate(folder, row.cell(paths)).is_some()
    });

    // Titles and the header come before the first path. A path whose file is missing must not pass for one.
    let first = rows.iter().position(|row| evidence(folder, row.cell(paths)) > 0).unwrap_or_default();
    let two_cells = |row: &Row| !row.cell(paths).is_empty() && row.filled().count() > 1;
    let header = rows[..first].iter().rposition(|row| is_header(row, paths));
    let header = header.or(rows[..first]
        .iter()
        .rposition(|row| two_cells(row) && !row.cell(paths).contains(['/', '\\', '.'])));
    let start =
        header.map_or_else(|| rows[..first].iter().position(two_cells).unwrap_or(first), |header| header + 1);
    let (header, rows) = (header.map(|header| &rows[header]), &rows[start..]);

    let column = |heading: &str| {
        header
            .and_then(|header| header.find(heading))
            .with_context(|| format!("no column has the heading {heading:?}"))
    };
    let labels: Vec<_> =
        columns.labels.iter().map(|label| Ok((label, column(label)?))).collect::<Result<_>>()?;
    let names = match columns.name {
        Some(heading) => column(heading)?,
        None => choose_names(header, rows, |at| at == paths || labels.iter().any(|&(_, label)| label == at))?,
    };
    let expected =
        |at: usize| at == paths || at == names || at < header.map_or(0, |header| header.cells.len());
    let listed = |row: &Row| Listed {
        file: locate(folder, row.cell(paths)).unwrap_or_else(|| folder.join(row.cell(paths))),
        person: match (row.cell(paths), row.cell(names)) {
            ("", _) => Err(anyhow!("line {} of the list has no path", row.line)),
            (_, "") => Err(anyhow!("line {} of the list has no name", row.line)),
            _ if !row.filled().all(expected) => Err(anyhow!(
                "line {} of the list has too many cells; put quotes round a name that holds {:?}",
                row.line,
                separator as char
            )),
            (_, name) if is_placeholder(name) => {
                Err(anyhow!("line {} of the list has {name} for a name", row.line))
            }
            (_, name) => Ok(name.replace(['\u{a0}', '\u{202f}'], " ")),
        },
        labels: (labels.iter().filter(|&&(_, at)| !row.cell(at).is_empty()))
            .map(|&(label, at)| (label.clone(), row.cell(at).to_owned()))
            .collect(),
    };
    // Lists that were joined repeat their header.
    Ok(rows.iter().filter(|row| header.is_none_or(|header| header.cells != row.cells)).map(listed).collect())
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // A record's own position is that of the blank lines before it, so count the lines here.
    let (mut counted, mut line) = (0, 1);
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(move |cells| {
        let at = cells.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[at..].trim_start_matches(['\r', '\n']).len();
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        // After a separator and a space, the reader takes quotes for text.
        let unquoted = cells
            .iter()
            .map(|cell| cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell));
        Row { line, cells: unquoted.collect() }
    });
    rows.filter(|row| row.filled().next().is_some())
}

/// What a spreadsheet or a database writes for a missing value. Such rows would all become one person.
fn is_placeholder(name: &str) -> bool {
    matches!(name, "#N/A" | "N/A" | "n/a" | "NaN" | "nan" | "NULL" | "null" | "\\N")
        || (name.starts_with('#') && name.ends_with(['!', '?']))
}

fn is_header(row: &Row, paths: usize) -> bool {
    PATH_HEADINGS.iter().any(|heading| row.find(heading) == Some(paths)) && row.filled().count() > 1
}

/// The separator, and the column of paths.
fn choose_paths(text: &str, folder: &Path) -> Option<(u8, usize)> {
    let mut scores = std::collections::BTreeMap::new();
    for separator in SEPARATORS {
        for row in rows(text, separator).take(SAMPLE).filter(|row| row.filled().count() > 1) {
            for column in row.filled().take(SAMPLE) {
                *scores.entry((separator, column)).or_insert(0) += evidence(folder, row.cell(column));
            }
        }
    }
    scores
        .into_iter()
        .rev()
        .filter(|&(_, score)| score > 0)
        .max_by_key(|&(_, score)| score)
        .map(|(best, _)| best)
}

fn choose_names(header: Option<&Row>, rows: &[Row], taken: impl Fn(usize) -> bool) -> Result<usize> {
    let headed =
        NAME_HEADINGS.iter().find_map(|heading| header?.find(heading).filter(|&column| !taken(column)));
    let only_other = || {
        let others = rows.iter().map(|row| row.filled().filter(|&column| !taken(column)).collect::<Vec<_>>());
        let alone: Vec<_> = others.filter(|others| others.len() == 1).map(|others| others[0]).collect();
        let first = *alone.first()?;
        (2 * alone.iter().filter(|&&column| column == first).count() > rows.len()).then_some(first)
    };
    headed.or_else(only_other).context(
        "it is unclear which column holds the names; head it `name`, or give its heading with --name-column",
    )
}

/// How much a cell looks like a picture's path: most if the file is there.
fn evidence(folder: &Path, cell: &str) -> usize {
    let ending =
        Path::new(cell).extension().map(|ending| ending.to_string_lossy().to_lowercase()).unwrap_or_default();
    let pictured =
        image::ImageFormat::from_extension(&ending).is_some() || matches!(&*ending, "heic" | "heif");
    if locate(folder, cell).is_some() { SAMPLE } else { usize::from(pictured) }
}

/// The file, also where the list was written on Windows, or spells accents otherwise than the disk does.
fn locate(folder: &Path, cell: &str) -> Option<PathBuf> {
    let slashed = cell.replace('\\', "/");
    let spellings = [cell.to_owned(), slashed.nfc().collect(), slashed.nfd().collect()];
    spellings.iter().map(|spelling| folder.join(spelling)).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each row as `path=name`, or `path!error`, beside the files `a/1.png` and `b`.
    fn rows_of(bytes: impl AsRef<[u8]>, columns: &Columns) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        fs::create_dir(folder.join("a"))?;
        for (name, content) in [("a/1.png", &[][..]), ("b", &[]), ("list.csv", bytes.as_ref())] {
            fs::write(folder.join(name), content)?;
        }
        let show = |row: Listed| {
            let person = row.person.map_or_else(|error| format!("!{error}"), |person| format!("={person}"));
            let labels: String = row.labels.iter().map(|(key, value)| format!(" {key}:{value}")).collect();
            format!("{}{person}{labels}", row.file.strip_prefix(folder).unwrap().display())
        };
        Ok(read(&folder.join("list.csv"), columns)?.into_iter().map(show).collect())
    }

    const PLAIN: Columns = Columns { name: None, labels: &[] };

    #[test]
    fn a_list_means_the_same_however_it_was_saved() {
        let utf16: Vec<_> =
            "\u{feff}a/1.png\tZoë\r\nb\t7".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let lists = [
            "a/1.png,Zoë\nb,7",
            "a/1.png;Zoë\nb;7\n",
            "\u{feff}Path,Name\r\n\r\na\\1.png,Zoë\r\n,\r\nb,7\r\n",
            "Staff photos, 01/02/2030\n\nfile;person;;\na/1.png;Zoë;;\nb;7;;\n",
            "Staff photos\na/1.png , \"Zoë\"\n# a remark, or two\nb, 7\n",
            "sep=;\nMitarbeiter;Datei\nZoë;a/1.png\n7;b\n",
            ",id,Full Name,photo\n0,11,Zoë,a/1.png\n1,12,7,b\n",
            "path,name\na/1.png,Zoë\npath,name\nb,7\n",
        ];
        for list in lists.iter().map(|list| list.as_bytes()).chain([&utf16[..]]) {
            assert_eq!(rows_of(list, &PLAIN).unwrap(), ["a/1.png=Zoë", "b=7"], "{}", list.escape_ascii());
        }
    }

    #[test]
    fn a_name_may_hold_another_separator() {
        assert_eq!(rows_of("a/1.png;Doe, J\nb;Roe, R", &PLAIN).unwrap(), ["a/1.png=Doe, J", "b=Roe, R"]);
    }

    #[test]
    fn no_row_is_dropped_or_misread_in_silence() {
        assert_eq!(rows_of("c/gone,X\nb,Y", &PLAIN).unwrap(), ["c/gone=X", "b=Y"]);
        let rows = rows_of("path,name\r\n\r\nb,\r\nb,Doe, J\r\n", &PLAIN).unwrap();
        assert_eq!(rows[0], "b!line 3 of the list has no name");
        assert!(rows[1].starts_with("b!line 4 of the list has too many cells"), "{rows:?}");
    }

    #[test]
    fn a_spreadsheet_does_not_invent_people() {
        let rows = rows_of("b,Nan\u{a0}Li\nb,#N/A\nb,#REF!", &PLAIN).unwrap();
        assert_eq!(rows[0], "b=Nan Li");
        assert!(rows[1..].iter().all(|row| row.ends_with("for a name")), "{rows:?}");
    }

    #[test]
    fn a_list_with_two_readings_is_refused_until_the_column_is_named() {
        let list = "photo,badge,team\nb,7,Sales\n";
        assert!(rows_of(list, &PLAIN).unwrap_err().to_string().contains("--name-column"));
        let columns = Columns { name: Some("Badge"), labels: &["team".into()] };
        assert_eq!(rows_of(list, &columns).unwrap(), ["b=7 team:Sales"]);
        assert!(rows_of(b"b,Zo\xeb", &PLAIN).unwrap_err().to_string().contains("UTF-8"));
    }
}
