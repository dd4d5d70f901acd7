"""The manual's commands and links."""

import os
import re
import shlex

import pytest
from conftest import SOURCE, run

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", ["fuzz-job.md", "reproducers.md"])
def test_the_commands_on_a_page_succeed_in_order(name):
    commands = re.findall(r"^convcheck (.*)", (SOURCE / "docs" / name).read_text(), re.M)
    assert len(commands) >= 5
    for command in commands:
        run(*shlex.split(command))


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        headings = [
            title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, target
