# pip install pre-commit && pre-commit install. The hooks use .venv, so their versions are CI's.
repos:
  - repo: local
    hooks:
      - {id: lint, name: ruff check, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - id: imports
        name: import-linter
        entry: .venv/bin/lint-imports --no-cache
        language: system
        files: ^rsl_fairseq/
        pass_filenames: false
      - id: types
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^rsl_fairseq/
        pass_filenames: false
