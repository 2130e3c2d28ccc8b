"""What the HTML pages share: the frame, the style, and the escaping of every value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape

from .wording import Section

STYLE = """
:root { color-scheme: light dark; --back: #fff; --text: #1f2328; --faint: #636c76; --rule: #d8dee4; --odd: #6639ba;
  --ok: #1a7f37; --changed: #9a6700; --failed: #cf222e; --unknown: #636c76; --unmanaged: #0969da }
@media (prefers-color-scheme: dark) { :root { --back: #0d1117; --text: #e6edf3; --faint: #9198a1; --rule: #30363d;
  --odd: #c297ff; --ok: #3fb950; --changed: #e3b341; --failed: #ff7b72; --unknown: #9198a1; --unmanaged: #58a6ff } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--text); background: var(--back); max-width: 72rem;
  margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem }
h3 { font-size: 1rem; margin: 1.2rem 0 0 } h4 { font-size: .9rem; margin: .6rem 0 0 }
.summary { font-size: 1.1rem; margin: .3rem 0 } .faint { color: var(--faint) }
.facts { color: var(--faint); margin: 0 } .facts span { margin-right: 1.5rem; display: inline-block }
.facts strong { color: var(--text); font-weight: 500 }
table { border-collapse: collapse; width: 100% } ul { margin: .2rem 0 } summary { cursor: pointer }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid var(--rule) }
li, pre { white-space: pre-wrap; overflow-wrap: anywhere } .name { white-space: nowrap; width: 1% }
.ok { --tone: var(--ok) } .changed { --tone: var(--changed) } .failed { --tone: var(--failed) }
.unknown { --tone: var(--unknown) } .unmanaged { --tone: var(--unmanaged) } .odd { --tone: var(--odd) }
.status { color: var(--tone); font-weight: 600 } .scroll { overflow-x: auto }
"""


def document(title: str, summary: str, facts: Mapping[str, str], body: str, style: str) -> str:
    """`body` is HTML, and the rest is text. The page loads nothing, and runs no script."""
    listed = "".join(f"<span>{name}: <strong>{text(value)}</strong></span> " for name, value in facts.items() if value)
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{text(title)}</title><style>{STYLE}{style}</style></head><body>
<h1>{text(title)}</h1>
<p class="summary">{text(summary)}</p>
<p class="facts">{listed}</p>
{body}
</body></html>
"""


def text(value: object) -> str:
    # Braces too, since Ansible may look at a filter's output once more for templates.
    escaped = escape("" if value is None else str(value)).replace("{", "&#123;")
    return escaped.replace(" -&gt; ", " \N{RIGHTWARDS ARROW} ")


def sections(given: Iterable[Section], tag: str = "h4") -> str:
    parts = []
    for section in given:
        items = "".join(f"<li>{text(sentence)}</li>" for sentence in section.sentences)
        parts.append(f"<{tag}>{text(section.title)}</{tag}><ul>{items}</ul>\n")
    return "".join(parts)
