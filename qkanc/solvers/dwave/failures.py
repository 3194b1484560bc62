"""Turns the exceptions of Ocean's client into errors with a hint, and without the API token."""

from collections.abc import Callable
from typing import TypeVar

from dwave.cloud import exceptions
from dwave.cloud.api import exceptions as api
from requests import exceptions as http

from qkanc.base.errors import QkancError
from qkanc.solvers.dwave import clock

T = TypeVar("T")

LOCAL = "or use a local solver: `lattice`, `neal`, or the simulated annealer `qpu_sim`"
AGAIN = "run the same command again: answers already paid for are reused"


class ServiceError(QkancError):
    """D-Wave's service refused, failed or did not answer."""


class JobEndedError(ServiceError):
    """A job failed, was cancelled or has expired, and will never have an answer."""


def http_status(error: BaseException) -> int:
    """The HTTP status behind an exception, or 0 if there is none."""
    code = getattr(error, "error_code", None)
    return code if isinstance(code, int) else 0


def is_transient(error: BaseException) -> bool:
    """Whether the same request may succeed a moment later."""
    status = http_status(error)
    return status == 429 or status >= 500 or _is_network(error)


def is_refusal(error: BaseException) -> bool:
    """Whether this error proves that the service did not accept a submission."""
    refused = exceptions.SolverFailureError | exceptions.ProblemUploadError
    return isinstance(error, refused) or 400 <= http_status(error) < 500


def _is_network(error: BaseException) -> bool:
    lost = http.ConnectionError | http.ChunkedEncodingError
    return isinstance(error, lost | api.RequestTimeout | TimeoutError)


def with_retries(request: Callable[[], T], deadline: float, token: str) -> T:
    """Make an idempotent request, and repeat it after transient failures."""
    waits = clock.pauses(deadline)
    while True:
        try:
            return clock.Call(request).result(deadline)
        except QkancError:
            raise
        except Exception as error:
            if not is_transient(error) or (pause := next(waits, None)) is None:
                raise explain(error, token) from None
        clock.sleep(pause)


def without(token: str, text: str) -> str:
    """The service's text as one short line, with the token redacted."""
    for form in (token, token.strip(), repr(token)[1:-1]):
        text = text.replace(form, "<token>") if form else text
    return "".join(filter(str.isprintable, " ".join(text.split())))[:300]


def explain(error: BaseException, token: str) -> ServiceError:
    """The error to show for an exception of the client."""
    if isinstance(error, exceptions.ProblemUploadError) and error.__cause__:
        error = error.__cause__
    status, said = http_status(error), without(token, str(error))
    if status == 401 or isinstance(error, api.ResourceAuthenticationError):
        message = "D-Wave does not accept the API token (401)"
        hint = f"copy a current token from the Leap dashboard into DWAVE_API_TOKEN; {LOCAL}"
    elif isinstance(error, http.InvalidHeader | UnicodeEncodeError):
        message = "the API token cannot be sent: it has a space, a line break or an odd character"
        hint = f"copy it again into DWAVE_API_TOKEN or dwave.conf; {LOCAL}"
    elif status == 403:
        message = "this D-Wave account may not use the solver (403)"
        hint = f"ask the Leap project's administrator for access, or for more time; {LOCAL}"
    elif status == 429:
        message = "D-Wave's service is turning requests away as too many (429)"
        hint = f"wait a while, then {AGAIN}"
    elif status >= 500:
        message, hint = f"D-Wave's service has a fault ({status}): {said}", AGAIN
    elif isinstance(error, exceptions.SolverOfflineError):
        message, hint = "the solver is offline", f"name another with `solver = `; {LOCAL}"
    elif status == 400 or isinstance(error, exceptions.SolverFailureError):
        message, hint = f"D-Wave refused the job: {said}", f"check the solver's options; {LOCAL}"
    elif _is_network(error):
        late = isinstance(error, api.RequestTimeout | TimeoutError)
        message = f"the connection to D-Wave's service {'timed out' if late else 'failed'}"
        hint = f"check the network, the proxy and DWAVE_API_ENDPOINT, then {AGAIN}"
    else:
        message = f"D-Wave's service gave an unexpected reply: {type(error).__name__} {said}"
        hint = f"check the endpoint with `dwave ping`; {LOCAL}"
    return ServiceError(message, hint=hint)
