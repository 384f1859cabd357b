#!/usr/bin/env python3
"""Writes agent/src/provider/prices.json from genai-prices (MIT licence, by Pydantic). Upgrade that package first."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from genai_prices.data import providers

NAMES = {"anthropic": "anthropic", "openai": "openai", "google": "gemini", "deepseek": "deepseek"}
FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def base_price(price: Any) -> float:
    return float(getattr(price, "base", price))


def entry(prices: dict[str, Any], start: int = 0) -> dict[str, Any]:
    """The prices of requests above `start` tokens, with those of the next tier inside."""
    result: dict[str, Any] = {}
    later = set()
    for name, price in prices.items():
        tiers = {0: base_price(price)} | {tier.start: tier.price for tier in getattr(price, "tiers", [])}
        result[name] = float(tiers[max(tokens for tokens in tiers if tokens <= start)])
        later |= {tokens for tokens in tiers if tokens > start}
    return result | ({"above": [min(later), entry(prices, min(later))]} if later else {})


def input_limit(model: str, window: int) -> int:
    """OpenAI sets 128,000 tokens of these windows aside for the reply."""
    return 272_000 if model.startswith("gpt-5") and window == 400_000 else window


def main() -> None:
    lines = []
    for provider in (provider for provider in providers if provider.id in NAMES):
        for model in provider.models:
            # DeepSeek is cheaper at some hours. The table has the full price, whenever it is made.
            hourly = (model.get_prices(datetime.now(UTC).replace(hour=hour)) for hour in range(24))
            current = max(hourly, key=lambda it: base_price(it.input_mtok or 0))
            prices = {name: price for name, field in FIELDS.items() if (price := getattr(current, field, None))}
            if "input" in prices and "output" in prices:
                window = {"context": input_limit(model.id, model.context_window)} if model.context_window else {}
                lines.append(f'"{NAMES[provider.id]}/{model.id}": {json.dumps(entry(prices) | window)}')
    table = Path(__file__).parent.parent / "agent/src/provider/prices.json"
    table.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")


if __name__ == "__main__":
    main()
