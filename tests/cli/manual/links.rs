//! Relative links and their anchors.

use std::path::Path;

use super::page::{Page, assert_none};
use crate::harness::ROOT;

fn broken(page: &Page, all: &[Page]) -> Vec<String> {
    let real = |path: &Path| Path::new(ROOT).join(path).canonicalize().ok();
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let has_anchor = |page: &Page| page.anchors.iter().any(|it| it == anchor);
        if file.is_empty() {
            return has_anchor(page);
        }
        let target = real(&page.path.parent().unwrap().join(file));
        target.is_some()
            && (anchor.is_empty()
                || all.iter().any(|it| real(&it.path) == target && has_anchor(it)))
    };
    let links =
        page.links.iter().filter(|(_, link)| !link.contains("://") && !leads_somewhere(link));
    links.map(|(place, link)| format!("{place}: {link} leads nowhere")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let pages = Page::all();
    assert_none(&pages.iter().flat_map(|page| broken(page, &pages)).collect::<Vec<_>>());

    let text = "# A `b`, c\n[1](#a-b-c) [2](#a) [3](../README.md#documentation) \
                [4](../README.md#absent) ![5](absent.svg)";
    assert_eq!(
        broken(&Page::parse(Path::new("docs/p.md"), text).unwrap(), &pages),
        ["#a", "../README.md#absent", "absent.svg"]
            .map(|it| format!("docs/p.md:2: {it} leads nowhere"))
    );
}

#[test]
fn the_readme_lists_every_page() {
    let pages = Page::all();
    let readme = pages.iter().find(|page| page.path == Path::new("README.md")).unwrap();
    let is_listed = |page: &&Page| readme.links.iter().any(|(_, to)| Path::new(to) == page.path);
    let unlisted = pages.iter().filter(|page| page.path.starts_with("docs") && !is_listed(page));
    assert_none(&unlisted.map(|page| page.path.display().to_string()).collect::<Vec<_>>());
}
