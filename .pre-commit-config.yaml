# The linters of .ci/run, at the versions that pyproject.toml pins.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: uv run --group lint ruff check --fix, language: system, types_or: [python, pyi]}
      - {id: ruff-format, name: ruff format, entry: uv run --group lint ruff format, language: system, types_or: [python, pyi]}
      - {id: mypy, name: mypy, entry: uv run --group lint mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: import-linter, name: import layers, entry: uv run --group lint lint-imports, language: system, files: ^src/, pass_filenames: false}
      - {id: snakefmt, name: snakefmt, entry: uv run --group lint snakefmt, language: system, files: '(^Snakefile|\.smk)$'}
