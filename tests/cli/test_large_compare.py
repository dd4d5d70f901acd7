"""compare on two real versions of a library, and the files of an installed copy."""

import json
import os
from pathlib import Path

import pytest
from conftest import BUILD, SOURCE, execute, require, run

TOOLS = Path(os.environ.get("CONVCHECK_TOOLS", BUILD / "tools"))  # From ci/tools.sh.


@pytest.fixture
def prefix(monkeypatch):
    execute("cmake", "--install", BUILD, "--prefix", "prefix")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    monkeypatch.delenv("CONVCHECK_ONEDNN_PLUGIN", raising=False)
    return Path("prefix").resolve()


def test_an_installed_copy_has_its_waivers_man_page_and_completions(prefix):
    fuzz = ["fuzz", "--backend", "naive", "--seed", 1, "--cases", 5, "--waivers", "onednn"]
    execute(prefix / "bin/convcheck", *fuzz)
    for path, command in (
        ("man/man1/convcheck.1", ["man"]),
        ("bash-completion/completions/convcheck", ["completion", "bash"]),
        ("zsh/vendor-completions/_convcheck", ["completion", "zsh"]),
    ):
        assert (prefix / "share" / path).read_text() == run(*command)


def test_an_installed_copy_tests_another_onednn(prefix):
    require((TOOLS / "newer/lib/libdnnl.so").exists(), "a second oneDNN")
    sides = ["onednn", "onednn", f"library={TOOLS}/newer"]
    kept = SOURCE / "corpus/onednn/gemm-3d-post-op-wrong-feature.hlo"
    flags = ["--replay", kept, "--json", "--quiet"]
    report = json.loads(execute(prefix / "bin/convcheck", "compare", *sides, *flags))
    assert report["histories"][0]["explanation"] == "fails in 2.6.3, is fixed in 3.13.4"
    (cache,) = Path("cache").glob("convcheck/*/CMakeCache.txt")
    assert str(SOURCE / "backends") not in cache.read_text()


def test_each_side_has_its_own_jaxlib():
    require((TOOLS / "newer/bin/python").exists(), "a second jaxlib")
    sides = ["xla", f"python={TOOLS}/python", "xla", f"python={TOOLS}/newer"]
    text = run("compare", *sides, "--replay", SOURCE / "corpus/xla/reversal-ignored.hlo")
    assert "fails in 0.10.2, is fixed in 0.12.2" in text
