//! The user's package caches, which let a hook on uv, npx, Go or Bun start without the network.

use std::path::{Path, PathBuf};

pub(super) struct PackageManager {
    /// The programs by which a hook shows that it needs it.
    programs: &'static [&'static str],
    /// The variable that names each of its folders, and that folder's usual places in the home.
    folders: &'static [(&'static str, &'static [&'static str])],
    /// The variables that keep it from asking the network whether a cached package is the newest.
    pub offline: &'static [(&'static str, &'static str)],
    /// The user's variables that name a mirror, under which the packages are cached.
    pub mirrors: &'static [&'static str],
}

const ALL: [PackageManager; 4] = [
    PackageManager {
        programs: &["uv", "uvx"],
        folders: &[
            ("UV_CACHE_DIR", &[".cache/uv"]),
            ("UV_PYTHON_INSTALL_DIR", &[".local/share/uv/python"]),
            ("UV_TOOL_DIR", &[".local/share/uv/tools"]),
        ],
        offline: &[("UV_OFFLINE", "1"), ("UV_LINK_MODE", "copy")],
        mirrors: &["UV_DEFAULT_INDEX", "UV_INDEX_URL"],
    },
    PackageManager {
        programs: &["npx", "npm"],
        folders: &[("npm_config_cache", &[".npm"])],
        offline: &[("npm_config_prefer_offline", "true"), ("npm_config_update_notifier", "false")],
        mirrors: &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    },
    PackageManager {
        programs: &["go"],
        folders: &[("GOMODCACHE", &["go/pkg/mod"]), ("GOCACHE", &[".cache/go-build", "Library/Caches/go-build"])],
        offline: &[("GOPROXY", "off")],
        mirrors: &[],
    },
    PackageManager {
        programs: &["bun", "bunx"],
        folders: &[("BUN_INSTALL_CACHE_DIR", &[".bun/install/cache"])],
        offline: &[],
        mirrors: &["BUN_CONFIG_REGISTRY", "NPM_CONFIG_REGISTRY"],
    },
];

impl PackageManager {
    /// Those that `texts`, which are commands and scripts, may start.
    pub(super) fn needed_by(texts: &[String]) -> impl Iterator<Item = &'static Self> {
        let starts =
            regex::regex!(r#"(?m)\b(uvx?|np[xm]|bunx?)(?:["'\s]|$)|\b(go)["',\s]+(?:run|build|vet|test|tool|list)\b"#);
        let found =
            texts.iter().flat_map(|text| starts.captures_iter(text)).filter_map(|found| found.get(1).or(found.get(2)));
        let programs = Vec::from_iter(found.map(|program| program.as_str()));
        Vec::from_iter(ALL.iter().filter(|own| own.programs.iter().any(|name| programs.contains(name)))).into_iter()
    }

    /// Each of its folders that exists, with the variable that names it. An installer's comes before the user's.
    pub(super) fn folders(&self, installed: Option<&Path>) -> Vec<(&'static str, PathBuf)> {
        let users = std::env::home_dir();
        let existing = |(variable, usual): &(&'static str, &[&str])| {
            let within = |home: Option<&Path>| {
                Vec::from_iter(home.into_iter().flat_map(|home| usual.iter().map(move |name| home.join(name))))
            };
            let named = [variable.to_string(), variable.to_uppercase()]
                .into_iter()
                .filter_map(std::env::var_os)
                .map(PathBuf::from);
            let in_the_cache = usual.iter().filter_map(|name| {
                Some(Path::new(&std::env::var_os("XDG_CACHE_HOME")?).join(name.strip_prefix(".cache/")?))
            });
            let mut places =
                within(installed).into_iter().chain(named).chain(in_the_cache).chain(within(users.as_deref()));
            Some((*variable, places.find_map(|folder| folder.canonicalize().ok())?))
        };
        self.folders.iter().filter_map(existing).collect()
    }
}
