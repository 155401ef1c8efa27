"""Works out `storage_options` once, so that listing, reading and writing all use the same."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from lazynb.base.libraries import require
from lazynb.errors import LazyNBError

# Left to itself, obstore tries an unreachable endpoint for three minutes.
_DEFAULTS = {
    "allow_http": "true",
    "max_retries": "4",
    "retry_timeout_ms": "10000",
    "retry_init_backoff_ms": "100",
    "retry_max_backoff_ms": "15000",
    "retry_base_multiplier": "2",
}
# Options are known by the start of their names.
_POLARS_OPTIONS = ("max_retries", "retry_", "rate_read_", "rate_write_", "file_cache_ttl")
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "default_content_type", "user_agent", "timeout"),
    *("connect_timeout", "read_timeout", "randomize_addresses", "http1_", "http2_", "pool_"),
    *("proxy_", "disable_system_certificates"),
)
_COMMON_OPTIONS = _POLARS_OPTIONS + _CLIENT_OPTIONS  # not those of one service
_FOR_WRITING_DELTA = ("s3_allow_unsafe_rename", "s3_locking_provider", "delta_dynamo_table_name")
_S3_SYNONYMS = {"endpoint_url": "endpoint", "endpoint_url_s3": "endpoint", "token": "session_token"}
_S3_VARIABLES = (  # of two that mean the same, the later counts
    *("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION"),
    *("AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_SKIP_SIGNATURE", "AWS_ALLOW_HTTP"),
)
_S3_CREDENTIALS = ("access_key_id", "web_identity_", "container_", "metadata_endpoint")
_S3_PLACE = ("profile", "region", "endpoint", "virtual_hosted_style_request")

Provider = Callable[[], tuple[dict[str, str], int | None]]  # keys, and when they expire


@dataclass(frozen=True)
class Settings:
    """How to reach a bucket, in the form that each library takes."""

    values: dict[str, str] = field(repr=False)
    provider: Provider | None = field(default=None, repr=False)  # renews keys for S3

    @property
    def secrets(self) -> list[str]:
        """The values that no message may show."""
        words = ("key", "secret", "token", "password")
        return [value for name, value in self.values.items() if any(w in name for w in words)]

    def for_polars(self) -> dict[str, Any]:
        """Arguments of a scan."""
        options: dict[str, Any] = dict(self.values)
        for name in options:
            if name.startswith(_POLARS_OPTIONS):
                options[name] = self._number(name)
        return {"storage_options": options, "credential_provider": self.provider}

    def for_obstore(self, client_defaults: Mapping[str, str]) -> dict[str, Any]:
        """Arguments of a store."""
        values = self.values.items()
        client = {name: value for name, value in values if name.startswith(_CLIENT_OPTIONS)}
        config = {n: v for n, v in values if not n.startswith(_COMMON_OPTIONS)}
        return {
            "config": config,
            "client_options": {**client_defaults, **client},
            "credential_provider": self.provider and self._s3_credential,
            "retry_config": {
                "max_retries": self._number("max_retries"),
                "retry_timeout": timedelta(milliseconds=self._number("retry_timeout_ms")),
                "backoff": {
                    "init_backoff": timedelta(milliseconds=self._number("retry_init_backoff_ms")),
                    "max_backoff": timedelta(milliseconds=self._number("retry_max_backoff_ms")),
                    "base": self._number("retry_base_multiplier"),
                },
            },
        }

    def _number(self, name: str) -> float:
        text = self.values[name]
        if not text.replace(".", "", name == "retry_base_multiplier").isdecimal():
            raise LazyNBError(f"{name} in storage_options must be a whole number.")
        return float(text) if name == "retry_base_multiplier" else int(text)

    def _s3_credential(self) -> dict[str, Any]:
        assert self.provider is not None
        keys, expiry = self.provider()
        return {
            "access_key_id": keys["aws_access_key_id"],
            "secret_access_key": keys["aws_secret_access_key"],
            "token": keys.get("aws_session_token"),
            "expires_at": None if expiry is None else datetime.fromtimestamp(expiry, UTC),
        }


def checked_options(options: object) -> dict[str, str]:
    """A user's `storage_options` as text. No message shows any, since they hold keys."""
    options = {} if options is None else options
    if not isinstance(options, Mapping) or not all(
        isinstance(name, str) and isinstance(value, str | int | float | None)
        for name, value in options.items()
    ):
        raise LazyNBError(
            "storage_options must map names to text or numbers, as {'aws_region': 'eu-west-1'}."
        )
    return {
        name.lower(): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in options.items()
        if value is not None
    }


def settings_for(url: str, options: dict[str, str]) -> Settings:
    """The settings of the bucket at `url`: the options, and else what the environment says."""
    if url.startswith("s3:"):
        return _s3_settings(url, _s3_names(options))
    if url.startswith("http"):  # options for a bucket are not a web server's business
        own = {n: v for n, v in options.items() if n.startswith(_COMMON_OPTIONS)}
        return Settings(_DEFAULTS | own)
    found = _keys_from(_provider(url, options))
    # polars hands on a `token` for Google as `bearer_token`, which is the name that obstore knows.
    others = {name: value for name, value in options.items() if not (found and name == "token")}
    return Settings(_DEFAULTS | others | found)


def _s3_settings(url: str, given: dict[str, str]) -> Settings:
    environment = _s3_names({n.lower(): os.environ[n] for n in _S3_VARIABLES if os.getenv(n)})
    is_public = (environment | given).get("skip_signature", "").lower() in ("true", "1", "yes")
    provider, found = None, {}
    if not (is_public or any(name.startswith(_S3_CREDENTIALS) for name in given)):
        provider = _provider(url, {name: given[name] for name in _S3_PLACE if name in given})
        if provider is None and ("profile" in given or "access_key_id" not in environment):
            require("boto3", "remote")  # which reads ~/.aws, and knows roles and single sign-on
        found = _s3_names(_keys_from(provider))
        if provider is not None and not found:
            raise OSError(
                "no keys were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                "AWS_PROFILE, or for a public bucket the storage option skip_signature=true"
            )
    elif "profile" in given:
        raise LazyNBError("Give storage_options a profile or keys, not both.")
    values = _DEFAULTS | environment | found | given
    _refuse_malformed(values)
    values.setdefault("region", values.get("default_region", "us-east-1"))
    if os.getenv("AWS_ENDPOINT_URL_S3"):  # the libraries would let it overrule any other
        values["endpoint_url_s3"] = values["endpoint"]
    named = {n if n.startswith(_COMMON_OPTIONS) else f"aws_{n}": v for n, v in values.items()}
    named.pop("aws_profile", None)
    return Settings(named, provider)


def _refuse_malformed(values: dict[str, str]) -> None:
    """obstore would panic on these."""
    if not re.fullmatch(r"https?://[^/\s]+\S*", values.get("endpoint", "https://default")):
        raise LazyNBError("The S3 endpoint must be a URL that starts with https:// or http://.")
    for name in ("access_key_id", "secret_access_key", "session_token", "region"):
        if not values.get(name, "").isprintable():
            raise LazyNBError(f"The setting aws_{name} holds a line break. Remove it.")


def _s3_names(options: Mapping[str, str]) -> dict[str, str]:
    """Options under one short name each, such as `endpoint` for `aws_endpoint_url`."""
    short = {name.removeprefix("aws_"): value for name, value in options.items()}
    return {_S3_SYNONYMS.get(n, n): v for n, v in short.items() if n not in _FOR_WRITING_DELTA}


# polars has no public way to ask which keys it would use. These are the two calls by which its
# `scan_delta` hands them to another library.
def _provider(url: str, options: dict[str, str]) -> Any:
    from polars.io.cloud.credential_provider._builder import _init_credential_provider_builder

    builder = _init_credential_provider_builder("auto", url, options, "lazynb")
    return builder and builder.build_credential_provider(clear_cached_credentials=True)


def _keys_from(provider: Provider | None) -> dict[str, str]:
    from polars.io.cloud.credential_provider._providers import (
        _get_credentials_from_provider_expiry_aware,
    )

    return (provider and _get_credentials_from_provider_expiry_aware(provider)) or {}
