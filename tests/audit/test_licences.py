import textwrap

import pytest
from identify.vendor.licenses import LICENSES

from defer_tools_cli.audit.licences import PROPRIETARY, UNRECOGNISED, is_allowed, licence_in
from tests.support.commands import dtm
from tests.support.files import MANIFEST, manifest, marketplace, write

TEXTS = dict(LICENSES)
MIT = TEXTS["MIT"].replace("[year] [fullname]", "2026 Tea & Sons <tea@tea.test> (https://tea.test)")
APACHE_TERMS = TEXTS["Apache-2.0"].partition("END OF TERMS")[0]
APACHE_NOTICE = "Copyright 2026 Tea\n\n" + TEXTS["Apache-2.0"].partition("[name of copyright owner]")[2]
BUSL = "Business Source License 1.1\nChange License: Apache License, Version 2.0\nYou may make non-production use of it."


@pytest.mark.parametrize("licence", TEXTS)
def test_a_licence_is_told_from_its_whole_text_however_it_is_laid_out(licence):
    assert licence_in(TEXTS[licence]) == licence
    assert licence_in(textwrap.fill(TEXTS[licence], 200).upper().replace("\n", "\r\n> ")) == licence


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# The MIT License (MIT)\n\nCopyright 2019 Pot Ltd. All rights reserved.\n{MIT}", "MIT"),
        (TEXTS["BSD-3-Clause"].replace("the copyright holder", "Tea and Sons Inc."), "BSD-3-Clause"),
        (APACHE_TERMS, "Apache-2.0"),
        (APACHE_NOTICE, "Apache-2.0"),
        (f"{MIT}\n---\n{APACHE_TERMS}", "Apache-2.0 AND MIT"),
        ("This project is licensed under the GNU General Public License v3.0.", "GPL-3.0"),
        ("SPDX-License-Identifier: LGPL-2.1-only", "LGPL-2.1"),
        ("BSD 3-Clause License", "BSD-3-Clause"),
        ("Licensed under MIT or Apache-2.0, at your option.", "MIT OR Apache-2.0"),
        (BUSL, "BUSL-1.1"),
        (f"{MIT}Not for commercial use.", "LicenseRef-Modified-MIT"),
        (f'"Commons Clause" License Condition v1.0\n{MIT}', "LicenseRef-Modified-MIT"),
        (
            MIT.replace("in the Software without", "in the Software noncommercially without"),
            "LicenseRef-Modified-MIT",
        ),
        (MIT.replace("and/or sell", ""), "LicenseRef-Modified-MIT"),
        (MIT.replace("Tea & Sons", "Tea & Sons, for personal use only"), "LicenseRef-Modified-MIT"),
        (
            f"{APACHE_TERMS}10. Firms with over 100 staff need to buy a seat from us for each of their users.",
            "LicenseRef-Modified-Apache-2.0",
        ),
        (f"{MIT}For academic research.", "LicenseRef-Modified-MIT"),
        (MIT.replace("THE SOFTWARE IS", "You can't sell this. THE SOFTWARE IS"), "LicenseRef-Modified-MIT"),
        ("Copyright (c) 2026 Tea. Proprietary and confidential.\nHas MIT code.", PROPRIETARY),
        ("MIT License, but not for use in weapons.", "LicenseRef-Modified-MIT"),
        ("Copyright Team. You may not copy this.", PROPRIETARY),
        ("Do as you like.", UNRECOGNISED),
    ],
    ids=lambda value: value[-30:],
)
def test_added_conditions_modify_a_licence_and_notices_do_not(text, expected):
    assert licence_in(text) == expected


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("LGPL-3.0", TEXTS["GPL-3.0"], ["GPL-3.0"]),
        ("MIT", TEXTS["GPL-3.0"].encode("utf-16"), [UNRECOGNISED]),
        ("Apache-2.0", BUSL, ["BUSL-1.1"]),
        ("MIT", "Ask us first.", [UNRECOGNISED]),
        ("MIT OR GPL-3.0-only", TEXTS["GPL-3.0"], []),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_manifest_does_not_hide_what_the_licence_file_says(declared, text, expected):
    write(".", marketplace("kettle") | {"dtm.toml": '[policy]\nlicenses = ["MIT", "Apache-2.0", "LGPL-3.0"]'})
    write("plugins/kettle", {MANIFEST: manifest(license=declared), "LICENSE": text})
    findings = dtm("audit", "--json", code=len(expected)).json["findings"]
    assert [finding["message"].split()[2] for finding in findings] == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("mit", True),
        ("GPL-3.0-only", False),
        ("GPL-3.0-only OR MIT", True),
        ("GPL-3.0-only AND MIT", False),
        ("MIT AND (GPL-3.0-only OR LGPL-2.1-or-later)", True),
        ("(MIT AND GPL-3.0-only) OR ISC", False),
        ("MIT WITH Commons-Clause", False),
        ("LGPL-2.1-only WITH Classpath-exception-2.0", True),
        ("MIT OR", False),
        ("(MIT", False),
        ("", False),
    ],
)
def test_an_expression_is_allowed_if_a_user_can_keep_to_the_list(expression, expected):
    assert is_allowed(expression, ["MIT", "LGPL-2.1"]) == expected
