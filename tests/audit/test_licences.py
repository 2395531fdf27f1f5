import pytest

from defer_tools_cli.audit.licences import PROPRIETARY, UNRECOGNISED, is_allowed, licence_in

BSD = (
    "Copyright Team. All rights reserved.\nRedistribution and use in source and binary forms, with or without"
)
OPENINGS = {
    "AGPL-3.0": "GNU AFFERO GENERAL PUBLIC LICENSE\n   Version 3, 19 November 2007",
    "LGPL-3.0": "GNU LESSER GENERAL PUBLIC LICENSE\n   Version 3, 29 June 2007",
    "LGPL-2.1": "GNU LESSER GENERAL PUBLIC LICENSE\n   Version 2.1, February 1999",
    "GPL-3.0": "GNU GENERAL PUBLIC LICENSE\n   Version 3, 29 June 2007",
    "GPL-2.0": "GNU GENERAL PUBLIC LICENSE\n   Version 2, June 1991",
    "MPL-2.0": "Mozilla Public License Version 2.0",
    "Apache-2.0": "Apache License\n   Version 2.0, January 2004",
    "MIT": "Copyright Team\n\nPermission is hereby granted, free of charge, to any person",
    "ISC": "Permission to use, copy, modify, and/or distribute this software for any purpose",
    "BSD-2-Clause": BSD,
    "BSD-3-Clause": f"{BSD}\nNo name may be used to endorse or promote products",
    "Unlicense": "This is free and unencumbered software released into the public domain.",
    "CC0-1.0": "Creative Commons Legal Code\n\nCC0 1.0 Universal",
    "CC-BY-4.0": "Attribution 4.0 International",
    "CC-BY-SA-4.0": "Attribution-ShareAlike 4.0 International",
    "CC-BY-NC-4.0": "Attribution-NonCommercial 4.0 International",
    PROPRIETARY: "Copyright Team. You may not copy this.",
    UNRECOGNISED: "Do as you like.",
}


@pytest.mark.parametrize("licence", OPENINGS)
def test_a_licence_is_told_from_its_text(licence):
    assert licence_in(OPENINGS[licence]) == licence


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("mit", True),
        ("GPL-3.0-only", False),
        ("GPL-3.0-only OR MIT", True),
        ("GPL-3.0-only AND MIT", False),
        ("MIT AND (GPL-3.0-only OR LGPL-2.1-or-later)", True),
        ("(MIT AND GPL-3.0-only) OR ISC", False),
    ],
)
def test_an_expression_is_allowed_if_a_user_can_keep_to_the_list(expression, expected):
    assert is_allowed(expression, ["MIT", "LGPL-2.1"]) == expected
