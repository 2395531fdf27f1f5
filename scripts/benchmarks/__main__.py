"""Benchmarks, each a ratio within one run: python -m scripts.benchmarks NAME [ARGUMENT ...]

validate OFFICIAL AGNIX   beside `claude plugin validate` and agnix
serve OFFICIAL            beside `git http-backend`, and under load
startup OFFICIAL          beside a one-command Typer program
scaling                   every command on 300 and on 3,000 plugins
release OFFICIAL DTM      beside DTM, the program of an earlier release
update                    3,000 copies, beside 300
ranking SKILLSBENCH METATOOL MARKETING AZURE COLLECTION...   what the mod sends among real skills
conversation PLUGIN...    what the mod saves over 20 prompts; it runs the hooks of these plugins
test MARKETPLACE...       beside a bare `claude -p`, and against validate
audit OFFICIAL            beside validate
edits                     how soon an edit among 3,000 plugins reaches a client
export AGENTS             again beside the first time, and 3,000 files beside 300
search AGENTS             searches of a clone of wshobson/agents, beside a plain FTS5 query
tune                      1 GB of transcripts, beside json.loads
cost                      the same, with a plugin's hooks in them

OFFICIAL is a clone of anthropics/claude-plugins-official, AGENTS one of wshobson/agents, and AGNIX the path of that program.
"""

import sys
from importlib import import_module
from pathlib import Path

from scripts.scratch import scratch_machine

_NAMES = (
    "validate",
    "serve",
    "startup",
    "scaling",
    "release",
    "update",
    "ranking",
    "search",
    "conversation",
    "edits",
    "export",
    "audit",
    "test",
    "tune",
    "cost",
)

if len(sys.argv) < 2 or sys.argv[1] not in _NAMES:
    sys.exit(__doc__)
benchmark = import_module(f"scripts.benchmarks.{sys.argv[1]}")
paths = [Path(argument).absolute() for argument in sys.argv[2:]]
with scratch_machine() as work:
    benchmark.main(work, *paths)
