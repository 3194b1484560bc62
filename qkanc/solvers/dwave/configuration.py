"""Ocean's configuration, with its region settled before any client is made.

Left to itself, a client that cannot list the regions sends its jobs to the default one.
"""

import os
from typing import Any

from dwave.cloud import config as ocean
from dwave.cloud.regions import get_regions, resolve_endpoints

from qkanc.base.errors import InputError
from qkanc.solvers.dwave import clock, failures
from qkanc.solvers.dwave.failures import LOCAL, ServiceError

# How the client polls for an answer. Its default, long polling, never pauses after an error.
POLLING = {"poll_strategy": "backoff", "poll_backoff_min": 0.01, "poll_backoff_max": 2.0}


def configured(timeout: float, profile: str | None = None, solver: str | None = None) -> Any:
    """Ocean's `ClientConfig`, from dwave.conf and the environment, with a token and an endpoint."""
    ours = POLLING | {
        "request_timeout": clock.socket_timeout(timeout),
        "http_retry_total": 0,  # urllib3's retries know no deadline
    }
    try:
        _check_profile(profile or os.environ.get("DWAVE_PROFILE"))
        options = ocean.load_config(profile=profile, solver=solver, **ours)
        config = ocean.load_config_v1(options, defaults={"cache_enabled": True})
    except InputError:
        raise
    except Exception as error:  # its text may quote the token
        raise InputError(
            f"Ocean's configuration cannot be used ({type(error).__name__})",
            hint=f"check dwave.conf and the DWAVE_* variables with `dwave ping`; {LOCAL}",
        ) from None
    if not config.token:
        raise InputError(
            "no D-Wave API token is configured",
            hint=f"set DWAVE_API_TOKEN or run `dwave config create`; {LOCAL}",
        )
    if not config.endpoint:
        config.endpoint = _endpoint(config, clock.now() + timeout)
    config.region, config.cache.enabled = None, False  # an old listing would hide a bad token
    return config


def _check_profile(profile: str | None) -> None:
    if not profile:
        return
    file = os.environ.get("DWAVE_CONFIG_FILE")
    profiles = ocean.load_config_from_files([file] if file else None)
    if profile not in profiles:
        names = ", ".join(f"`{name}`" for name in profiles.sections())
        raise InputError(
            f"dwave.conf has no profile `{profile}`",
            hint=f"it has {names}" if names else "`dwave config create` makes one",
        )


def _endpoint(config: Any, deadline: float) -> str:
    """The address of the solvers in the configured region. Ocean caches the list for a week."""
    wanted = config.region or ocean.DEFAULT_REGION
    is_usual = config.metadata_api_endpoint == ocean.DEFAULT_METADATA_API_ENDPOINT
    if (is_usual and wanted == ocean.DEFAULT_REGION) or not config.region:
        return str(resolve_endpoints(config).endpoint)  # this needs no request

    def listed() -> Any:
        try:
            return get_regions(config)
        except ValueError as error:  # it stands for any failed request
            raise error.__context__ or error from None

    try:
        regions = {
            each.code: each for each in failures.with_retries(listed, deadline, config.token)
        }
    except ServiceError as error:
        raise ServiceError(
            f"the region `{wanted}` cannot be looked up: {error.diagnostics[0].message}",
            hint="nothing was sent; try again, or give its address in DWAVE_API_ENDPOINT",
        ) from None
    if wanted not in regions:
        names = ", ".join(f"`{code}`" for code in regions)
        raise InputError(
            f"D-Wave has no region `{failures.without(config.token, wanted)}`",
            hint=f"set DWAVE_API_REGION, or `region` in dwave.conf, to one of {names}",
        )
    return str(regions[wanted].solver_api_endpoint)
