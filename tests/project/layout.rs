//! Imports go one way, between modules and within them, and the core has no I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::{files, read, root};

/// A module's path below `crate`.
type Module = Vec<String>;

fn top_modules() -> Vec<String> {
    read("src/lib.rs").lines().filter_map(|line| Some(line.strip_prefix("pub mod ")?.replace(';', ""))).collect()
}

/// Each module's code, without comments and without the items that only tests compile.
fn sources() -> BTreeMap<Module, String> {
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(root().join("src")).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts.filter(|part| part != "mod").collect();
        let is_ours = top_modules().contains(&module[0]) && !module.iter().any(|part| part == "tests");
        is_ours.then(|| (module, without_tests(&read(&path))))
    };
    files("src", "rs").into_iter().filter_map(source).collect()
}

/// In formatted code, an item ends at the first line of its own depth that ends with a brace or a semicolon.
fn without_tests(code: &str) -> String {
    let (mut kept, mut skipped_depth) = (String::new(), None);
    for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
        let depth = line.len() - line.trim_start().len();
        match skipped_depth {
            Some(own) if own == depth && line.ends_with(['}', ';']) => skipped_depth = None,
            Some(_) => {}
            None if line.trim() == "#[cfg(test)]" => skipped_depth = Some(depth),
            None => kept.extend([line, "\n"]),
        }
    }
    kept
}

/// Every path of a `use` tree, such as `a::{b, c::d}`.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, group)) = tree.split_once('{') else {
        return vec![tree.split(" as ").next().unwrap().trim().to_owned()];
    };
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    let items = group.trim_end().strip_suffix('}').unwrap().split(is_separator).filter(|item| !item.trim().is_empty());
    items.flat_map(expand).map(|path| format!("{}{path}", prefix.trim())).collect()
}

/// The modules of this crate that a module names, in `use` or in a path from `crate`.
fn imports(module: &Module, sources: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let code = &sources[module];
    let is_use = |(at, _): &(usize, &str)| code[..*at].ends_with([' ', '\n']) || *at == 0;
    let trees = code.match_indices("use ").filter(is_use).filter_map(|(at, _)| code[at + 4..].split_once(';'));
    let trees = trees.map(|(tree, _)| tree).filter(|tree| !tree.contains(['"', '(']));
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let inline = code.split(|c| !is_in_path(c)).filter(|path| path.starts_with("crate::") && !path.ends_with(':'));
    let resolve = |path: String| {
        let (mut full, mut parts) = (module.clone(), path.split("::").peekable());
        full.truncate(if parts.next_if_eq(&"crate").is_some() { 0 } else { full.len() });
        while parts.next_if_eq(&"super").is_some() {
            full.pop();
        }
        full.extend(parts.filter(|part| *part != "self").map(str::to_owned));
        (1..=full.len()).rev().map(|length| full[..length].to_vec()).find(|prefix| sources.contains_key(prefix))
    };
    trees
        .flat_map(expand)
        .chain(inline.map(str::to_owned))
        .filter_map(resolve)
        .filter(|other| other != module)
        .collect()
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let (order, sources) = (top_modules(), sources());
    let rank = |module: &Module| order.iter().position(|top| *top == module[0]);
    for module in sources.keys() {
        let later = imports(module, &sources).into_iter().find(|other| rank(other) > rank(module));
        assert_eq!(later, None, "{module:?} imports a module that comes after it");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let mut graph: BTreeMap<_, _> = sources.keys().map(|module| (module, imports(module, &sources))).collect();
    assert!(graph.values().map(BTreeSet::len).sum::<usize>() > 500);
    // What is in no circle imports nothing that is left, or is imported by nothing that is left.
    let is_loose = |graph: &BTreeMap<&Module, BTreeSet<Module>>, module: &Module| {
        graph[module].iter().all(|other| !graph.contains_key(other)) || graph.values().all(|all| !all.contains(module))
    };
    while let Some(loose) = graph.keys().copied().find(|module| is_loose(&graph, module)) {
        graph.remove(loose);
    }
    let edges = graph.iter().flat_map(|(module, imported)| imported.iter().map(move |other| (module, other)));
    let upward: Vec<_> =
        edges.filter(|(module, other)| module.starts_with(other) && graph.contains_key(other)).collect();
    assert!(graph.is_empty(), "these are in circles: {:?}\nthese import their parent: {upward:?}", graph.keys());
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    let order = top_modules();
    let core = &order[..order.iter().position(|module| module == "config").unwrap()];
    let banned = [
        "::now()",
        "now_utc",
        "std::fs",
        "std::env",
        "std::thread",
        "tokio",
        "tracing",
        "TcpStream",
        "stdin",
        "println",
    ];
    let sources: Vec<_> = sources().into_iter().filter(|(module, _)| core.contains(&module[0])).collect();
    assert!(sources.len() > 50);
    for (module, code) in sources {
        assert_eq!(banned.iter().find(|word| code.contains(*word)), None, "in {module:?}");
    }
}

#[test]
fn code_after_a_test_item_is_still_read() {
    let code = "#[cfg(test)]\nmod tests;\nuse a;\n#[cfg(test)]\nfn helper() {\n    use b;\n}\nuse c;\n";
    assert_eq!(without_tests(code), "use a;\nuse c;\n");
}
