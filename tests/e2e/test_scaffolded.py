import json

import pytest

from tests.support.commands import dtm
from tests.support.files import write

pytestmark = pytest.mark.claude


def test_every_scaffolded_component_works(market, converse, tmp_path):
    dtm("scaffold", "tea", "--with", "skill,agent,command,hook,mcp,lsp,mod,output-style")
    dtm("install", "tea")
    code = write(tmp_path, {"brew.py": "def steep():\n    pass\n"}) / "brew.py"
    counter = "mcp__plugin_tea_tea__count_words"
    calls = [
        ("Skill", {"skill": "tea:tea"}),
        ("ToolSearch", {"query": f"select:{counter},LSP"}),
        (counter, {"text": "un thé vert"}),
        ("LSP", {"operation": "documentSymbol", "filePath": str(code), "line": 1, "character": 1}),
    ]
    options = (
        "--allowedTools",
        f"Skill,LSP,{counter}",
        "--add-dir",
        tmp_path,
        "--debug-file",
        tmp_path / "log",
    )
    conversation = converse(
        *options, "--settings", '{"outputStyle": "tea:concise"}', prompts=["/tea:hello Ada"], calls=calls
    )

    for shown in (
        "Greet Ada in one sentence",
        "tea:reviewer",
        "The tea plugin is active.",
        "Give the result first",
    ):
        assert shown in conversation.first.text
    assert "still its first draft" in conversation.last.text
    *_, counted, symbols = map(json.dumps, conversation.last.results)
    assert "3 words" in counted
    assert "steep" in symbols
    assert "The tea mod is loaded." in (tmp_path / "log").read_text()
