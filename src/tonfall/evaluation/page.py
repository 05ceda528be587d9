"""One self-contained HTML page. Plain text is always escaped; only `Html` passes as it is."""

import html
from collections.abc import Iterable, Sequence

# The page loads nothing and runs nothing, wherever it is opened.
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin-bottom: .3rem }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .5rem }
h3 { font-size: 1rem; margin: 1.6rem 0 .4rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; margin: .4rem 0; font-variant-numeric: tabular-nums;
  border-top: 2px solid; border-bottom: 2px solid }
th { border-bottom: 1px solid }
th, td { padding: .2rem .7rem; text-align: left; vertical-align: top }
.number { text-align: right; white-space: nowrap }
.row { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: flex-start }
figure { margin: 1rem 0; max-width: 100%; width: fit-content }
img { max-width: 100%; height: auto }
figcaption { color: #57606a; font-size: .875rem; width: 0; min-width: 100% }
.fact { margin: .1rem 0 }
.notice { background: #fff8e5; border-left: 4px solid #d4a72c; padding: .5rem .8rem }
@media print { figure, table { break-inside: avoid } h2, h3 { break-after: avoid } }
"""


class Html(str):
    """Markup that is safe to put in a page."""


def escaped(content: object) -> Html:
    return content if isinstance(content, Html) else Html(html.escape(str(content)))


def element(tag: str, *content: object, style: str | None = None) -> Html:
    """`style` is a class of the page: row, notice, fact or number."""
    opening = f'{tag} class="{escaped(style)}"' if style else tag
    return Html(f"<{opening}>{''.join(map(escaped, content))}</{tag}>")


def captioned(image: Html, caption: str) -> Html:
    return element("figure", image, element("figcaption", caption))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> Html:
    """The columns after the first `text_columns` are numbers, and are set flush right."""

    def line(tag: str, cells: Sequence[object]) -> Html:
        styles = [None if index < text_columns else "number" for index in range(len(cells))]
        return element(
            "tr", *(element(tag, c, style=style) for c, style in zip(cells, styles, strict=True))
        )

    head = element("thead", line("th", header))
    body = element("tbody", *(line("td", row) for row in rows))
    return element("div", element("table", head, body), style="scroll")


def page(title: str, *content: object) -> str:
    body = "\n".join(map(escaped, (element("h1", title), *content)))
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{element('title', title)}\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{body}\n</body>\n</html>\n"
    )
