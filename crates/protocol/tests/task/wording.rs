//! What coldframe itself writes for a model already is what the reframer would make of it.

use coldframe_protocol::prompts;
use coldframe_protocol::reframe::{reframe, review};
use coldframe_protocol::tools::Kit;

#[test]
fn prompts_and_tool_descriptions_pass_the_review_and_need_no_reframing() {
    let tools =
        [Kit::Prompt, Kit::Plan, Kit::Execute, Kit::Unreviewed].into_iter().flat_map(|kit| kit.specs(&[]));
    let prompts = prompts::ALL.map(|(name, text)| (name.to_owned(), text.to_owned()));
    for (name, text) in tools.map(|tool| (tool.name, tool.description)).chain(prompts) {
        assert_eq!(reframe(&text, None).text, text, "{name}");
        let findings = review(&text, None);
        assert!(findings.is_empty(), "{name}: {findings:?}");
    }
}
