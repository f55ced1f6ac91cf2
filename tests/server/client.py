"""The official client, for a server that a test has started."""

import openai


def client_of(url: str, key: str = "unused", strict: bool = True) -> openai.OpenAI:
    """If `strict`, it checks each response and chunk against the package's own types."""
    return openai.OpenAI(
        base_url=url,
        api_key=key,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=strict,
    )
