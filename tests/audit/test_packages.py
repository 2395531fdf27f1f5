import pytest

from defer_tools_cli.audit.packages import unpinned_packages


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("npx -y left-pad --offline", ["left-pad"]),
        ("npx --offline left-pad", []),
        ("npx -p a@1.2.3 -p b tool", ["b"]),
        ("npx --package=a@1.2.3 tool", []),
        ("npx --registry https://a.test a@1.2.3", []),
        ("npm exec -w web -- a", ["a"]),
        ("pipx run --spec a==1.2 tool", []),
        ("uvx -p 3.12 a@1.2", []),
        ("uvx --with b a==1.2", ["b"]),
        ("uvx --from 'a>=1' tool", ["a>=1"]),
        ("uv run server.py --with sugar", []),
        ("uv run --package member server", []),
        (
            "uv run --directory ./x --with='a[b,c],d==1.2,e>=1,<2' --with f server.py",
            ["a[b,c]", "e>=1,<2", "f"],
        ),
        ("uv run --with", []),
        ("uv run wrap.py npx -y a", ["a"]),
        ("npx a@1.2.3 npx b", ["b"]),
    ],
)
def test_every_package_that_a_runner_fetches_needs_a_version(command, expected):
    assert [package for _, package in unpinned_packages(command)] == expected


RUNNERS = ["npx", "bunx", "uvx", "npm exec", "pnpm dlx", "yarn dlx", "pipx run", "uv tool run"]
INSTALLERS = [
    "pip install",
    "pip3 install",
    "uv pip install",
    "pipx install",
    "uv tool install",
    "npm install",
    "npm i",
]


@pytest.mark.parametrize("program", RUNNERS + INSTALLERS)
def test_every_runner_and_installer_is_known(program):
    exact = "==" if program.startswith(("pip", "uv")) else "@"
    assert [package for _, package in unpinned_packages(f"{program} tidy")] == ["tidy"]
    assert list(unpinned_packages(f"{program} tidy{exact}1.2.3")) == []
