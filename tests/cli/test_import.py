"""convcheck import, end to end."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from conftest import DATA, SOURCE, execute, require, run, zoo

DUMPS = DATA / "dumps"
PYTHON = os.environ.get("CONVCHECK_PYTHON", "python3")
LINE = "f32[{0},2] convolution(f32[{0},3], f32[2,3]), dim_labels=bf_oi->bf\n"


def names(folder="cases"):
    return sorted(path.name for path in Path(folder).iterdir())


def test_every_sample_is_imported_and_replays():
    text = run("import", DUMPS, "--out", "cases", code=2)
    problems = re.findall(r"^convcheck: .*/(\w+)\.[\w.]+:\d+:\d+: (.*)", text, re.M)
    assert [name for name, _ in problems] == ["dynamic"]
    assert "f8e4m3fn" in text and "dynamic sizes" in text
    in_files = sum(
        len(re.findall(r'dim_labels=|stablehlo\.convolution"?\(', path.read_text()))
        for path in DUMPS.iterdir()
    )
    assert f"from {in_files - 1} places" in text
    replayed = run("replay", "cases", "--backend", "naive")
    assert replayed.count(": passes on naive") == len(names()) > 30


def test_a_case_says_where_it_came_from_and_shows_a_fault():
    shutil.copy(DUMPS / "grouped_bf16_grad.before_optimizations.txt", "a\nmodèle 1.txt")
    run("import", "a\nmodèle 1.txt", "--out", "cases")
    text = "".join(path.read_text() for path in Path("cases").iterdir())
    line = re.search(r"^// imported from: a\\nmodèle 1.txt:(\d+) (%\S+) in main", text, re.M)
    source = Path("a\nmodèle 1.txt").read_text().splitlines()[int(line[1]) - 1]
    assert source.startswith(f"  {line[2]} = ") and " convolution(" in source
    run("replay", "cases", *zoo("every-group-reads-first"), code=1)


def test_standard_input_is_read_with_a_dash_or_with_no_path():
    assert "from <stdin>:1" in run("import", "-", "--out", "a", input=LINE.format(1))
    run("import", "--out", "b", input=LINE.format(1))
    assert names("a") == names("b") and len(names("a")) == 1


def test_a_dump_folder_is_read_and_the_rest_named():
    Path("dump/sub").mkdir(parents=True)
    Path("dump/sub/module_0.before_optimizations.TXT").write_text(LINE.format(1))
    Path("dump/module_0.hlo.pb").write_bytes(b"\n\x03jit\x12\x04main")
    Path("dump/module_1.txt").write_text("ENTRY e { x = f32[] parameter(0) }")
    Path("dump/loop").symlink_to(".")
    os.mkfifo("dump/pipe")
    text = run("import", "dump", "--out", "dump/cases")
    assert "no convolution in: dump/module_1.txt" in text
    assert re.search("not read.*: dump/loop, dump/module_0.hlo.pb, dump/pipe\n", text)
    assert "from 1 place in 2 files" in run("import", "dump", "--out", "dump/cases", "--overwrite")
    text = run("import", "dump/module_0.hlo.pb", "absent", "dump/sub", "--out", "cases", code=2)
    assert "HLO proto" in text and "absent: No such file" in text and len(names()) == 1


def test_a_model_in_another_format_keeps_a_folder_from_passing():
    Path("models").mkdir()
    Path("models/one.hlo").write_text(LINE.format(1))
    Path("models/one.safetensors").write_bytes(b'\x10\0\0\0\0\0\0\0{"weights":{}}')
    Path("models/junit.xml").write_text("<a>convolution(x), dim_labels=bf_oi-&gt;bf</a>")
    run("check", "models", "--backend", "naive")
    Path("models/two.tflite").write_bytes(b"\x1c\0\0\0TFL3\0\0")
    Path("models/three.xml").write_text("<net/>")
    Path("models/three.bin").touch()
    text = run("check", "models", "--backend", "naive", code=2)
    assert re.findall(r"(\w+\.\w+): a model in this format", text) == ["three.xml", "two.tflite"]


def test_an_earlier_import_is_replaced_only_on_request():
    run("import", "--out", "cases", input=LINE.format(1))
    (first,) = names()
    Path("cases/mine.hlo").write_text("mine")
    assert "--overwrite" in run("import", "--out", "cases", input=LINE.format(2), code=2)
    assert "nothing was written" in run("import", "--out", "cases", "--overwrite", input="", code=2)
    assert names() == [first, "mine.hlo"]
    run("import", "--out", "cases", "--overwrite", input=LINE.format(2))
    assert len(names()) == 2 and first not in names() and "mine.hlo" in names()


def test_a_convolution_too_large_to_judge_is_imported_with_a_note():
    assert "note: too large to judge" in run("import", "--out", "cases", input=LINE.format(10**12))
    assert "// note: too large to judge" in Path("cases", names()[0]).read_text()
    assert "above the limit" in run("replay", "cases", "--backend", "naive", code=2)


def test_the_forms_of_random_jax_programs_agree():
    has_jax = subprocess.run([PYTHON, "-c", "import jaxlib"], capture_output=True).returncode == 0
    require(has_jax, "JAX")
    count = int(os.environ.get("CONVCHECK_IMPORT_PROGRAMS", 60))
    execute(PYTHON, "-B", SOURCE / "tests/cli/jax_programs.py", "programs", count)
    for index in range(count):
        forms = [f"programs/{index}.{form}" for form in ("txt", "mlir", "generic.mlir")]
        text = run("import", *forms, "--out", f"cases/{index}")
        assert "imported 1 distinct convolution from 3 places" in text, text
        (case,) = Path(f"cases/{index}").iterdir()
        opcodes = re.findall(r"^  .* = \S+ ([a-z-]+)\(", case.read_text(), re.M)
        stages = set(opcodes) - {"parameter", "constant", "broadcast", "convolution"}
        expected = json.loads(Path(f"programs/{index}.json").read_text())
        assert sorted(opcode for opcode in opcodes if opcode in stages) == expected, index


def test_jaxs_activations_and_quantized_layers_are_recognized():
    has_jax = subprocess.run([PYTHON, "-c", "import jaxlib"], capture_output=True).returncode == 0
    require(has_jax, "JAX")
    execute(PYTHON, "-B", SOURCE / "tests/cli/jax_activations.py", "programs")
    for name, kept in json.loads(Path("programs/expected.json").read_text()).items():
        forms = [f"programs/{name}.{form}" for form in ("txt", "mlir", "generic.mlir")]
        text = run("import", *forms, "--out", f"cases/{name}")
        assert re.findall("kept: (.*)", text) == [kept], text
