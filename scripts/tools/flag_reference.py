"""The page that lists every flag."""

import re

from tools.harness import seam


def render() -> str:
    listing = seam("--help").stdout.partition("Subcommands:")[2]
    parts = ["# Flags\n\nThis is what `seam COMMAND --help` prints. `scripts/flags` writes it.\n"]
    for command in re.findall(r"^  (\w+)", listing, re.MULTILINE):
        lines = seam(command, "--help").stdout.strip().splitlines()
        text = "\n".join(line.rstrip() for line in lines)
        parts.append(f"## {command}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    print(render(), end="")
