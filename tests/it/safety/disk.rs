//! A small ext4 file system in an image file, on a loop device. It needs root.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;

use super::run;

/// Unmounted when dropped.
pub struct Disk {
    pub root: PathBuf,
    image: PathBuf,
    _folder: TempDir,
}

impl Disk {
    pub fn new(mebibytes: u64) -> Self {
        let folder = TempDir::new().unwrap();
        let (root, image) = (folder.path().join("mount"), folder.path().join("image"));
        fs::create_dir(&root).unwrap();
        File::create(&image).unwrap().set_len(mebibytes << 20).unwrap();
        let options = ["-q", "-b4096", "-m0", "-Elazy_itable_init=0,lazy_journal_init=0"];
        run(Command::new("mkfs.ext4").args(options).arg(&image)).unwrap();
        let disk = Self { root, image, _folder: folder };
        disk.mount();
        disk
    }

    /// The journal is committed only when a program asks, so nothing is saved by luck.
    fn mount(&self) {
        run(Command::new("mount").args(["-o", "loop,commit=3600"]).args([&self.image, &self.root])).unwrap();
    }

    /// Loses all that has not reached the device: the image is copied before unmounting can write it out.
    pub fn cut_power(&self) {
        let copy = self.image.with_extension("cut");
        run(Command::new("cp").arg("--sparse=always").args([&self.image, &copy])).unwrap();
        run(Command::new("umount").arg("--lazy").arg(&self.root)).unwrap();
        fs::rename(copy, &self.image).unwrap();
        self.mount();
    }

    /// Takes every free block.
    pub fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(self.root.join("filler")).unwrap();
        // Blocks that were freed, or set aside for delayed writes, come back with a sync.
        for size in [1 << 20, 4_096, 4_096] {
            rustix::fs::syncfs(&filler).unwrap();
            while filler.write_all(&vec![1; size]).is_ok() {}
        }
    }

    pub fn make_room(&self) {
        fs::remove_file(self.root.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = run(Command::new("umount").arg("--lazy").arg(&self.root));
    }
}
