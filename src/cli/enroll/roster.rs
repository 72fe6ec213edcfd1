//! Who is in which file, from a folder, a list or a name given for all.
//!
//! A file that names nobody is reported and left out. A folder that could be read in two ways is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::list::{self, Columns};
use crate::cli::files;
use crate::cli::output::Output;
use crate::vision::{self, Layout};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub file: PathBuf,
    pub labels: Labels,
}

/// Each person's files, by the name as the daemon will store it.
#[derive(Clone, Default)]
pub struct Roster(pub BTreeMap<String, Vec<Entry>>);

/// How files get their people's names.
#[derive(clap::Args)]
pub struct Naming {
    /// Take each name from the file's name: the first group of this regular expression, as in '^(.+)_\d+$'
    #[arg(long, value_name = "REGEX")]
    name_pattern: Option<Regex>,
    /// In a list, the heading of the column of names
    #[arg(long, value_name = "HEADING")]
    name_column: Option<String>,
}

impl Naming {
    /// Reads one folder or list; or, with a pattern, any files and folders.
    pub fn read(&self, paths: &[PathBuf], label_columns: &[String], out: &Output) -> Result<Roster> {
        let mut roster = Roster::default();
        match (paths, &self.name_pattern) {
            (_, Some(pattern)) => {
                for file in files::expand(paths, out)? {
                    roster.add(name_by_pattern(&file, pattern), file, Labels::new(), out)?;
                }
            }
            ([folder], None) if folder.is_dir() => roster.add_folder(folder, out)?,
            ([file], None) if !files::is_picture(file) => {
                let columns = Columns { name: self.name_column.as_deref(), labels: label_columns };
                for row in list::read(file, &columns).with_context(|| file.display().to_string())? {
                    roster.add(row.person, row.file, row.labels, out)?;
                }
            }
            _ => bail!(
                "say who is in these pictures with --person NAME or --name-pattern REGEX, or give one folder \
                 that holds a folder for each person"
            ),
        }
        Ok(roster)
    }
}

impl Roster {
    pub fn of_one(person: &str, paths: &[PathBuf], out: &Output) -> Result<Self> {
        ensure!(!person.trim().is_empty(), "the name given with --person is empty");
        let mut roster = Self::default();
        for file in files::expand(paths, out)? {
            roster.add(Ok(person.to_owned()), file, Labels::new(), out)?;
        }
        Ok(roster)
    }

    fn add(&mut self, person: Result<String>, file: PathBuf, labels: Labels, out: &Output) -> Result<()> {
        match person {
            Ok(person) => {
                self.0.entry(person.trim().nfc().collect()).or_default().push(Entry { file, labels })
            }
            Err(error) => out.fail(&file, error)?,
        }
        Ok(())
    }

    /// One folder for each person; or, where there are no subfolders, one file for each.
    fn add_folder(&mut self, folder: &Path, out: &Output) -> Result<()> {
        let files = files::walk(folder, out)?;
        let parts = |file: &'_ PathBuf| -> Vec<_> {
            file.strip_prefix(folder).unwrap_or(file).iter().map(OsStr::to_owned).collect()
        };
        let parts: Vec<_> = files.iter().map(parts).collect();
        let folders = |depth: usize| -> BTreeSet<_> {
            parts.iter().filter(|parts| parts.len() > depth).map(|parts| &parts[..depth]).collect()
        };
        let pictures = |depth: usize| {
            files
                .iter()
                .zip(&parts)
                .filter(move |(file, parts)| parts.len() == depth && files::is_picture(file))
        };
        let people = folders(1);
        if let Some([first]) = people.first() {
            let (first, shown) = (folder.join(first), folder.display());
            ensure!(
                pictures(1).nth(people.len()).is_none(),
                "{shown} holds more loose pictures than folders, so it is unclear what names the people; move \
                 the pictures into people's folders, or give --name-pattern '.+' to use the files' names"
            );
            ensure!(
                folders(2).len() <= people.len() || pictures(2).next().is_some(),
                "the folders in {shown} hold only other folders, so it is unclear which are people; give the \
                 folder just above the people's, such as {0}, or say --person NAME {0}",
                first.display()
            );
        }
        if people.is_empty() && files.len() > 1 {
            out.notes(["the folder has no subfolders, so each file's name is a person's; for one person's pictures, use --person NAME"]);
        }
        for (file, parts) in files.iter().zip(&parts) {
            let person = match parts.as_slice() {
                [_] if people.is_empty() => text(file.file_stem()).map(str::to_owned),
                [person, _, ..] => text(Some(person)).map(str::to_owned),
                _ => Err(anyhow::anyhow!("the file is not in a person's folder")),
            };
            self.add(person, file.clone(), Labels::new(), out)?;
        }
        Ok(())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.values().flatten().map(|entry| entry.file.as_path())
    }

    /// The layout that the daemon would choose if it saw every picture at once.
    pub fn layout(&self) -> Layout {
        let pictures = self.files().filter_map(|file| vision::decode(&files::read_image(file).ok()?).ok());
        Layout::choose(pictures.map(|picture| (picture.size(), picture.is_grey())))
    }
}

fn text(name: Option<&OsStr>) -> Result<&str> {
    let name = name.and_then(OsStr::to_str).context("the name is not UTF-8; rename it, or use --person")?;
    ensure!(!name.trim().is_empty(), "the name is blank");
    Ok(name)
}

/// Tries the name without its ending first, so that a pattern need not allow for one.
fn name_by_pattern(file: &Path, pattern: &Regex) -> Result<String> {
    let names = [text(file.file_stem())?, text(file.file_name())?];
    let groups = names.iter().find_map(|name| pattern.captures(name));
    let group = groups.and_then(|groups| groups.name("name").or(groups.get(usize::from(groups.len() > 1))));
    let person = group.map(|group| group.as_str().to_owned()).filter(|person| !person.trim().is_empty());
    person.with_context(|| format!("the file's name does not match the pattern {pattern}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each person's number of files, in a folder of these pictures; and whether any file was reported.
    fn group(names: &[&str], pattern: Option<&str>) -> Result<(String, bool)> {
        let folder = tempfile::tempdir()?;
        let png = crate::synthetic::face(0, 0).to_png();
        for name in names {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, &png)?;
        }
        let naming =
            Naming { name_pattern: pattern.map(|pattern| pattern.parse().unwrap()), name_column: None };
        let out = Output::new(false);
        let roster = naming.read(&[folder.path().into()], &[], &out)?;
        let people: Vec<_> = roster.0.iter().map(|(name, files)| format!("{name}:{}", files.len())).collect();
        Ok((people.join(" "), out.has_failed()))
    }

    #[test]
    fn folders_name_people_and_system_files_are_skipped() {
        let names =
            ["a/1.png", "a/trip/2.png", "a/.DS_Store", "b/1", "b/THUMBS.DB", "__MACOSX/a/1.png", ".git/x"];
        assert_eq!(group(&names, None).unwrap(), ("a:2 b:1".into(), false));
        assert_eq!(group(&["a/1.png", "b/1.png", "stray.png"], None).unwrap(), ("a:1 b:1".into(), true));
        assert_eq!(group(&["Zoe\u{308}/1.png"], None).unwrap().0, "Zo\u{eb}:1");
    }

    #[test]
    fn files_name_people_in_a_flat_folder() {
        assert_eq!(group(&["a.png", "a.jpg", "b.c.png"], None).unwrap().0, "a:2 b.c:1");
        for pattern in [r"^(.+)_\d+$", r"^(.+)_\d+\.png$", r"^[a-z]", r"(x)?(?<name>[a-z])"] {
            assert_eq!(group(&["a_1.png", "a_2.png", "b_1.png"], Some(pattern)).unwrap().0, "a:2 b:1");
        }
        assert_eq!(group(&["a_1.png", "b.png"], Some(r"(.+)_")).unwrap(), ("a:1".into(), true));
    }

    #[test]
    fn a_folder_with_two_readings_is_refused() {
        assert!(group(&["faces/a/1.png", "faces/b/1.png"], None).is_err());
        assert!(group(&["a.png", "b.png", "thumbnails/a.png"], None).is_err());
    }
}
