//! Spots a file that an edit left unparsable, before a run takes the syntax error for a red test.

use std::path::Path;

use ast_grep_core::tree_sitter::LanguageExt;
use coldframe_history::snapshot::TreeId;
use coldframe_omission::MAX_FILE_BYTES;

use crate::change::File;
use crate::{Error, Witness};

impl Witness<'_> {
    /// Where `path` does not parse in `tree`. A file that did not parse at `start` may only be too new for the grammar.
    pub fn syntax_error(&self, start: TreeId, tree: TreeId, path: &Path) -> Result<Option<String>, Error> {
        let error = |tree| -> Result<_, Error> {
            let file =
                File::read(self.snapshots, tree, path)?.filter(|file| file.bytes.len() <= MAX_FILE_BYTES);
            Ok(file.and_then(|file| first_error(path, &file.text())))
        };
        Ok(match error(tree)? {
            Some(place) if error(start)?.is_none() => {
                Some(format!("Note: {} does not parse {place}.", path.display()))
            }
            _ => None,
        })
    }
}

fn first_error(path: &Path, text: &str) -> Option<String> {
    let tree = crate::role::language(path)?.ast_grep(text);
    let node = tree.root().dfs().find(|node| node.is_error() || node.is_missing())?;
    let missing =
        if node.is_missing() { format!(", where `{}` is missing", node.kind()) } else { String::new() };
    Some(format!("at line {}{missing}", node.start_pos().line() + 1))
}
