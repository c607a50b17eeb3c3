"""The outside rules, each once: limits, URLs, dates, hreflang, robots.txt and the schemas."""
