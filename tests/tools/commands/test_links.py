"""The manual's links lead somewhere, and so do the code's mentions of the manual."""
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_FOLDERS = (".ci", "kernels", "recon", "sched", "io", "protocols", "tools", "tests", "scripts")


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """GitHub makes an anchor of each heading by this rule."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Gives each relative link as its file and its anchor, which may be empty."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_resolves():
    broken = [f"{page.relative_to(ROOT)}: {file.name}#{anchor}" for page in PAGES for file, anchor in links(page)
              if not file.exists() or (anchor and anchor not in anchors(file))]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(PAGES) - {file for file, _ in links(index)} == {ROOT / "README.md", index}


def test_every_page_that_the_code_names_exists():
    files = [file for folder in CODE_FOLDERS for file in (ROOT / folder).rglob("*")
             if file.is_file() and "node_modules" not in file.parts]
    missing = [f"{file.relative_to(ROOT)}: {name}" for file in [ROOT / "CMakeLists.txt", *files]
               for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="ignore"))
               if not (ROOT / name).exists()]
    assert not missing, "\n".join(missing)
