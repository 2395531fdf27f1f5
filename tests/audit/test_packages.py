import pytest

from defer_tools_cli.audit.code.shell import ShellCode
from defer_tools_cli.audit.packages import packages_in


def unpinned(shell):
    return [package.name for package in packages_in(ShellCode(shell).commands) if package.is_unpinned]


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
        (
            "npm i a@1.2 b@1 c@^1.2.3 d@1.2.x e@next @s/f g@=1.2.3 @s/h@1.2.3-rc.1 ./i j.tgz",
            ["a@1.2", "b@1", "c@^1.2.3", "d@1.2.x", "e@next", "@s/f"],
        ),
        (f"npm i github:a/b github:a/c#{'a' * 40} d@npm:e@1.2.3", ["github:a/b"]),
        (
            "pip install a==1.2 'b==1.2.*' c~=1.2 'd[x]===1.2.3' 'e==1.2; python_version>\"3\"' f.whl",
            ["b==1.2.*", "c~=1.2"],
        ),
        ("pip install -Ur needs.txt -t lib --no-binary :all: -qe .", []),
        ("pip install git+https://a.test/b.git@main", ["git+https://a.test/b.git@main"]),
        ("npm --prefix lib --silent install a", ["a"]),
        ("pnpm --package=a dlx tool", ["a"]),
        ("npx -c 'tool x'", []),
        ("deno x srv; deno x -A a@1.2.3; deno x jsr:@b/c@1.2.3/d; deno run main.ts", ["srv"]),
        ("pip install -e git+https://a.test/b.git -e lib", ["git+https://a.test/b.git"]),
        ("uvx --no-binary srv; uv pip install --no-binary a b==1.2", ["srv"]),
        ("go run -mod mod a.test/x@latest; go run -race -mod=mod a.test/y@v1.2.3", ["a.test/x@latest"]),
        ("docker pull -a b; docker run -a stdout c", ["b", "c"]),
        ("deno x -p a tool; uv add --script b.py -m x c; pip install --all-releases d e==1.2", ["a", "c"]),
        ("podman run --tls-verify img", ["img"]),
        ("pip install --uploaded-prior-to P7D srv==1.2.3", []),
        ("uvx --prerelease allow --exclude-newer 2026-01-01 a==1.2.3 --x y", []),
        ("docker --context far run -itdp 80:80 -eA=1 --name x --rm a:1.2 b", ["a:1.2"]),
        ("docker run -v a:/b --platform linux/amd64 a:1.2.3-alpine; docker pull b:2026-01-05; docker ps", []),
        ("docker run a:latest-20240101", ["a:latest-20240101"]),
        ("sudo -u me env A=1 timeout 5 npx a", ["a"]),
        ("op run -- npx a; sh -c 'cd x && uvx b'; cmd /c npx c", ["a", "b", "c"]),
        ('V=1.2.3; W=latest; npx a@$V; npx "b@${W}"; npx $OTHER', ["b@latest"]),
        ("x=$(npx a) && bash <<E\nuvx b\nE", ["a", "b"]),
        ("echo npx a; cat <<E\nnpx b\nE\ncommand -v npx node # npx c", []),
    ],
)
def test_every_package_that_a_runner_fetches_needs_a_version(command, expected):
    assert unpinned(command) == expected


@pytest.mark.parametrize(
    ("command", "unknown", "names"),
    [
        ("uvx --novel on srv==1.2.3", ["--novel"], []),
        ("npm i --no-novel on a@1.2.3", ["--no-novel"], []),
        ("pip install a --novel b", ["--novel"], ["a"]),
        ("docker --novel on run img", ["--novel"], []),
        ("docker run -iZ on img", ["-Z"], []),
        ("uv run --novel on --with a main.py", ["--novel"], []),
        ("uvx --novel=on a; uvx --novel -q b; pip install c --novel", [], ["a", "b", "c"]),
        (
            "npx a@1.2.3 --novel on; npm --novel on test; docker ps --novel run; uv run --novel main.py",
            [],
            [],
        ),
    ],
)
def test_what_follows_an_unknown_option_is_not_judged(command, unknown, names):
    packages = packages_in(ShellCode(command).commands)
    assert [package.unknown_option for package in packages if package.unknown_option] == unknown
    assert unpinned(command) == names


SPELLINGS = """npx, bunx, bun x, uvx, npm exec, npm x, npm create, pnpm dlx, pnpx, yarn dlx, pipx run, uv tool run, pip install,
pip3 install, pip3.12 install, python3 -m pip install, py -3 -m pip install, uv pip install, uv add, pipx install,
uv tool install, npm install, npm i, npm add, npm isntall, bun add, bun i, pnpm add, yarn global add, /usr/bin/npx.cmd"""


@pytest.mark.parametrize("program", [spelling.strip() for spelling in SPELLINGS.split(",")])
def test_every_runner_and_installer_is_known(program):
    exact = "==" if program.startswith(("pip", "uv", "py")) else "@"
    assert unpinned(f"{program} tidy") == ["tidy"]
    assert unpinned(f"{program} tidy{exact}1.2.3") == []
