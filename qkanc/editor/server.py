"""The language server, which serves open documents over the Language Server Protocol."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from qkanc.api.vocabulary import BUILTINS
from qkanc.base.errors import Diagnostic, InputError
from qkanc.editor.document import Document
from qkanc.editor.study import study
from qkanc.language.formatter import format_text

HOVER_PATIENCE = 3.0  # seconds that a layer's cost waits for the table


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("qkanc", version("qkanc"), types.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        self.studies: dict[str, asyncio.Task[None]] = {}
        self.reader = ThreadPoolExecutor(max_workers=1)

    def refresh(self, uri: str) -> None:
        """Check the latest text, without its table."""
        self.forget_study(uri)
        old = self.documents.get(uri)
        text = self.workspace.get_text_document(uri).source
        path = Path(to_fs_path(uri) or "untitled.qkan")
        columns = (old.study.columns or old.columns) if old else ()
        self.documents[uri] = Document(text, path, BUILTINS, columns)
        self.publish(uri)

    def forget_study(self, uri: str) -> None:
        if task := self.studies.pop(uri, None):
            task.cancel()

    def start_study(self, uri: str) -> "asyncio.Task[None]":
        """Check the latest text against its table, once, in the background."""

        async def run(document: Document) -> None:
            if document.spec:
                loop = asyncio.get_running_loop()
                document.study = await loop.run_in_executor(self.reader, study, document.spec)
                if document.study.errors or document.study.warnings:
                    self.publish(uri)

        if uri not in self.studies:
            self.studies[uri] = asyncio.create_task(run(self.documents[uri]))
        return self.studies[uri]

    def publish(self, uri: str) -> None:
        document, severity = self.documents[uri], types.DiagnosticSeverity
        found = [self.diagnostic(document, each, severity.Error) for each in document.errors]
        found += [self.diagnostic(document, each, severity.Warning) for each in document.warnings]
        latest = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, latest))

    def diagnostic(
        self, document: Document, found: Diagnostic, severity: types.DiagnosticSeverity
    ) -> types.Diagnostic:
        place, message = found.place, "\n".join(filter(None, [found.message, found.hint]))
        line, start, end = 0, 0, len(document.lines[0])
        if place and place.file != str(document.path):  # in an import or a table
            message = f"{place}: {message}"
        elif place and place.column:
            start = place.column - 1
            line, end = place.line - 1, start + place.length
        span = types.Range(self.position(document, line, start), self.position(document, line, end))
        return types.Diagnostic(span, message, severity, source="qkanc")

    def position(self, document: Document, line: int, column: int) -> types.Position:
        codec = self.workspace.position_codec
        return codec.position_to_client_units(document.lines, types.Position(line, column))

    def cursor(self, uri: str, position: types.Position) -> tuple[int, int]:
        lines = [f"{line}\n" for line in self.documents[uri].lines]
        found = self.workspace.position_codec.position_from_client_units(lines, position)
        return found.line, found.character


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: types.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)
    server.start_study(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: types.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(params: types.DidSaveTextDocumentParams) -> None:
    for uri in server.documents:  # any of them may import the one that was saved
        server.refresh(uri)
        server.start_study(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.forget_study(uri)
    server.documents.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions([*"(=~:."]))
def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
    uri = params.text_document.uri
    if uri not in server.documents:
        return []
    return [
        types.CompletionItem(
            each.label,
            kind=types.CompletionItemKind[each.kind],
            detail=each.usage or None,
            documentation=_markdown(each.doc) if each.doc else None,
            insert_text=f"{each.label} = " if each.kind == "Property" else None,
            sort_text=f"{order:04}",
        )
        for order, each in enumerate(
            server.documents[uri].complete(*server.cursor(uri, params.position))
        )
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    if not (document := server.documents.get(uri)):
        return None
    cursor = server.cursor(uri, params.position)
    if document.layer_at(*cursor) is not None:
        await asyncio.wait([server.start_study(uri)], timeout=HOVER_PATIENCE)
    text = document.hover(*cursor)
    return types.Hover(_markdown(text)) if text else None


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    if not (document := server.documents.get(params.text_document.uri)):
        return []
    try:
        text = format_text(document.text)
    except InputError:  # the diagnostics already say why
        return []
    end = server.position(document, len(document.lines) - 1, len(document.lines[-1]))
    edit = types.TextEdit(types.Range(types.Position(0, 0), end), text)
    return [] if text == document.text else [edit]


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)
