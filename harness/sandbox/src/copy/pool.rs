//! The copies of one run, which its cases take turns with.

use super::mirror::{Mirror, Survey};
use super::tree::{Changed, Replacement, Update};
use crate::files;
use crate::files::tidy;
use crate::scratch_folder::ScratchFolder;
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What to copy, and how. All its paths are absolute, and have no links in them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Recipe {
    /// Folders that are mounted at their own paths, so that everything in them can stay as it is.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Exact(Vec<PathBuf>),
    /// Folders that are used where their copy lies. `is_guarded` if a sandbox is around that.
    Mirrored { folders: Vec<PathBuf>, is_guarded: bool },
    /// A plugin as a host installs it: without its git state, and with what its links lead to, if it keeps those.
    Installed { folder: PathBuf, has_links: bool },
}

#[derive(Debug)]
struct Copy {
    folder: ScratchFolder,
    /// Each real file or folder, and its copy.
    places: Vec<(PathBuf, PathBuf)>,
    mirror: Option<Mirror>,
    left_out: Vec<PathBuf>,
    changed: Changed,
    last_update: (i64, i64),
}

/// What stands for `path` in an installed plugin. Its files are read below `source`, and `real` is its own folder.
fn installed(source: &Path, real: &Path, path: &Path, file: &Metadata) -> Option<Replacement> {
    let inside = path.strip_prefix(source);
    if !file.is_symlink() {
        return inside.is_ok_and(|inside| inside == Path::new(".git")).then_some(Replacement::Nothing);
    }
    let written = fs::read_link(path).ok()?;
    // Links in a folder that a link has led to are not followed again, since they may form a circle.
    let Ok(inside) = inside else { return written.is_absolute().then_some(Replacement::Nothing) };
    let named = tidy(&real.join(inside).parent()?.join(&written));
    match named.strip_prefix(real).or(named.strip_prefix(source)) {
        Ok(_) if written.is_relative() => None,
        Ok(target) => Some(Replacement::Link(inside.iter().skip(1).map(|_| "..".as_ref()).chain(target).collect())),
        Err(_) => {
            let target =
                named.canonicalize().ok().filter(|target| !source.starts_with(target) && !real.starts_with(target));
            Some(target.map_or(Replacement::Nothing, Replacement::CopyOf))
        }
    }
}

impl Copy {
    /// It is still empty.
    fn plan(recipe: &Recipe) -> io::Result<Self> {
        let folder = match recipe {
            Recipe::Mirrored { folders, .. } if !folders.is_empty() => ScratchFolder::for_a_copy_of(&folders[0])?,
            _ => ScratchFolder::new()?,
        };
        let numbered = |folders: &[PathBuf]| {
            let place = |(index, real): (usize, &PathBuf)| (real.clone(), folder.path().join(index.to_string()));
            io::Result::Ok((folders.iter().enumerate().map(place).collect(), None, Survey::of(folders)?))
        };
        let (places, mirror, survey) = match recipe {
            Recipe::Exact(folders) => numbered(folders)?,
            Recipe::Installed { folder, .. } => numbered(std::slice::from_ref(folder))?,
            Recipe::Mirrored { folders, is_guarded } => {
                let (mirror, survey) = Mirror::plan(folders, &folder.path().join("copy"), *is_guarded)?;
                mirror.make_surroundings()?;
                (mirror.roots.iter().map(|real| (real.clone(), mirror.place_of(real))).collect(), Some(mirror), survey)
            }
        };
        Ok(Self { folder, places, mirror, left_out: survey.left_out, changed: Changed::Anything, last_update: (0, 0) })
    }

    /// With `source`, a plugin is read from there and not from its own folder.
    fn update(&mut self, recipe: &Recipe, source: Option<&Path>) -> io::Result<()> {
        let replace = |path: &Path, file: &Metadata| match (recipe, &self.mirror) {
            _ if file.is_dir() && self.left_out.iter().any(|folder| folder == path) => Some(Replacement::Nothing),
            (Recipe::Installed { has_links: false, .. }, _) if file.is_symlink() => Some(Replacement::Nothing),
            (Recipe::Installed { folder: real, .. }, _) => installed(source.unwrap_or(real), real, path, file),
            (_, mirror) => mirror.as_ref()?.replace(path, file),
        };
        let changed = if source.is_some() { Changed::Anything } else { std::mem::take(&mut self.changed) };
        let mut update = Update::new(&replace, self.last_update);
        self.places.iter().try_for_each(|(real, copy)| update.tree(source.unwrap_or(real), copy, &changed))?;
        update.finish()?;
        // Files are stamped by a coarser clock than the system's.
        let stamp = self.folder.path().join("updated");
        fs::write(&stamp, "now")?;
        self.last_update = files::changed_at(&stamp.metadata()?);
        Ok(())
    }
}

/// The copies that were made from one recipe.
#[derive(Debug, Default)]
struct Shelf {
    idle: Vec<Copy>,
    in_use: usize,
    is_making_one: bool,
    /// How long the last one took to make.
    cost: Duration,
}

/// They are removed when the last clone of this is dropped.
#[derive(Debug, Clone, Default)]
pub struct Copies(Arc<(Mutex<HashMap<Recipe, Shelf>>, Condvar)>);

impl Copies {
    fn shelves(&self) -> MutexGuard<'_, HashMap<Recipe, Shelf>> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, recipe: &Recipe, change: impl FnOnce(&mut Shelf)) {
        change(self.shelves().entry(recipe.clone()).or_default());
        self.0.1.notify_all();
    }

    /// Waits for a copy that another case is using, but no longer than it takes to make one. `None` if it is to be made.
    fn await_idle(&self, recipe: &Recipe) -> Option<Copy> {
        let (mut shelves, mut since) = (self.shelves(), Instant::now());
        loop {
            let shelf = shelves.entry(recipe.clone()).or_default();
            let (idle, patience) = (shelf.idle.pop(), shelf.cost.saturating_sub(since.elapsed()));
            let is_being_made = shelf.is_making_one;
            if idle.is_some() || !is_being_made && (shelf.in_use == 0 || patience.is_zero()) {
                (shelf.in_use, shelf.is_making_one) = (shelf.in_use + 1, is_being_made || idle.is_none());
                return idle;
            }
            let patience = if is_being_made { Duration::from_secs(1) } else { patience };
            shelves = self.0.1.wait_timeout(shelves, patience).unwrap_or_else(PoisonError::into_inner).0;
            since = if is_being_made { Instant::now() } else { since };
        }
    }

    /// A copy that is equal to its original. With `source`, a plugin is read from there and not from its own folder.
    pub fn take(&self, recipe: Recipe, source: Option<&Path>) -> io::Result<Lease> {
        let (idle, started) = (self.await_idle(&recipe), Instant::now());
        let is_new = idle.is_none();
        let updated = idle
            .map_or_else(|| Copy::plan(&recipe), Ok)
            .and_then(|mut copy| copy.update(&recipe, source).map(|()| copy));
        if is_new {
            self.change(&recipe, |shelf| (shelf.is_making_one, shelf.cost) = (false, started.elapsed()));
        }
        let (copies, is_of_the_original) = (self.clone(), source.is_none());
        let mut lease =
            Lease { copies, recipe, copy: None, moved_to: None, is_of_the_original, changed: Changed::Anything };
        lease.copy = Some(updated?);
        Ok(lease)
    }
}

/// One case's use of a copy. When this is dropped, the copy is free for the next.
#[derive(Debug)]
pub struct Lease {
    copies: Copies,
    recipe: Recipe,
    copy: Option<Copy>,
    moved_to: Option<PathBuf>,
    is_of_the_original: bool,
    changed: Changed,
}

impl Lease {
    /// Each real file or folder, and its copy.
    pub fn places(&self) -> &[(PathBuf, PathBuf)] {
        self.copy.as_ref().map_or(&[], |copy| &copy.places)
    }

    /// Puts the copy of a plugin where a host keeps it, for as long as this lives.
    pub(crate) fn move_to(&mut self, folder: &Path) -> io::Result<()> {
        folder.parent().map_or(Ok(()), fs::create_dir_all)?;
        files::remove_all(folder)?;
        self.places().iter().try_for_each(|(_, copy)| fs::rename(copy, folder))?;
        self.moved_to = Some(folder.canonicalize()?);
        Ok(())
    }

    /// Says what processes have changed. Unless it is told, the next case has the whole copy compared.
    pub fn note(&mut self, changed: Changed) {
        // Processes know a mounted copy by another path.
        if self.is_of_the_original && !matches!(self.recipe, Recipe::Exact(_)) {
            self.changed = changed;
        }
    }

    fn take_back(&mut self) -> Option<Copy> {
        let mut copy = self.copy.take()?;
        copy.changed = std::mem::take(&mut self.changed);
        let Some(moved_to) = &self.moved_to else { return Some(copy) };
        let (_, home) = copy.places.first()?;
        // A hook may have put a link on the way, which would lead to real files.
        moved_to.canonicalize().ok().filter(|real| real == moved_to).and_then(|real| fs::rename(real, home).ok())?;
        if let Changed::Only(paths) = &mut copy.changed {
            let below = |path: &PathBuf| path.strip_prefix(moved_to).ok().map(|inside| home.join(inside));
            *paths = paths
                .iter()
                .filter_map(|path| below(path).or(moved_to.starts_with(path).then(|| home.clone())))
                .collect();
        }
        Some(copy)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let copy = self.take_back();
        self.copies.change(&self.recipe, |shelf| {
            shelf.in_use -= 1;
            shelf.idle.extend(copy);
        });
    }
}
