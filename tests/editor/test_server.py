"""`qkanc lsp`, through a real client over standard input and output."""

import asyncio
import sys
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

BROKEN = 'model { outputs "😀"; layer * -> 1 { curve = bezeir(3) } }\n'
GOOD = """data { train = table("rows.csv") }
model { outputs y; layer * -> 1 { curve = bezier(3); encoding = binary(5) } }
"""


class Editor:
    """One open file."""

    def __init__(self, path):
        self.client = LanguageClient("test", "1")
        self.file = types.TextDocumentIdentifier(path.as_uri())
        self.published = asyncio.Queue()
        self.version = 1

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.put_nowait(params)

    async def open(self, text):
        await self.client.start_io(str(Path(sys.executable).with_name("qkanc")), "lsp", "--stdio")
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        self.client.initialized(types.InitializedParams())
        item = types.TextDocumentItem(self.file.uri, "qkan", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def edit(self, text):
        self.version += 1
        file = types.VersionedTextDocumentIdentifier(self.version, self.file.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(file, [change]))
        return await self.diagnostics()

    async def diagnostics(self):
        while (params := await self.published.get()).version not in (None, self.version):
            pass
        return params.diagnostics

    async def hover(self, line, column):
        params = types.HoverParams(self.file, types.Position(line, column))
        answer = await self.client.text_document_hover_async(params)
        return answer and answer.contents.value

    async def complete(self, line, column):
        params = types.CompletionParams(self.file, types.Position(line, column))
        return [item.label for item in await self.client.text_document_completion_async(params)]

    async def format(self):
        params = types.DocumentFormattingParams(self.file, types.FormattingOptions(4, True))
        return await self.client.text_document_formatting_async(params)

    async def quit(self):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()


async def converse(editor):
    (error,) = await editor.open(BROKEN)
    column = BROKEN.index("bezeir") + 1  # the emoji takes two UTF-16 units
    assert error.range == types.Range(types.Position(0, column), types.Position(0, column + 6))
    assert "did you mean `bezier`?" in error.message
    assert "bezier" in await editor.complete(0, column + 2)

    # A column that the table lacks shows on saving.
    assert not await editor.edit(GOOD.replace("outputs y", "outputs z"))
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(editor.file))
    assert not await editor.diagnostics()
    (error,) = await editor.diagnostics()
    assert "no column `z`" in error.message
    assert error.range.start == types.Position(1, 16)

    assert not await editor.edit(GOOD)
    while "depends on the rows" in (shown := await editor.hover(1, 21)):
        pass  # the server answers without the rows while it is still reading them
    assert "**40 qubits**" in shown
    assert "binary(bits, range = auto)" in await editor.hover(1, 66)
    assert await editor.hover(50, 50) is None
    assert not await editor.format()

    assert await editor.edit("model { inputs ")
    assert await editor.complete(0, 15) == ["a", '"b c"', "y"]
    assert not await editor.format()

    (warning,) = await editor.edit("param  n=1 # kept")
    assert warning.severity == types.DiagnosticSeverity.Warning
    (change,) = await editor.format()
    assert (change.new_text, change.range.end) == ("param n = 1  # kept\n", types.Position(0, 17))

    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.file))
    assert not await editor.diagnostics()


def test_an_editing_session(tmp_path):
    rows = "".join(f"{n / 7},{n * n % 11 / 3},{n / 5}\n" for n in range(40))
    (tmp_path / "rows.csv").write_text(f"a,b c,y\n{rows}")

    async def session():
        editor = Editor(tmp_path / "my model.qkan")
        try:
            await asyncio.wait_for(converse(editor), 120)
        finally:
            await asyncio.wait_for(editor.quit(), 30)

    asyncio.run(session())
