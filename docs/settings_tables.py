"""Tables of settings for the manual, from their declarations. `cog -r docs/*.md` refreshes them."""

from pkgutil import resolve_name


def format_default(field):
    """Return a field's default as Markdown; empty if it has none worth showing."""
    if field.is_required():
        return "required"
    if isinstance(field.default, bool):
        return str(field.default).lower()
    if isinstance(field.default, int | float):
        return f"{field.default:g}"
    return f"`{field.default}`" if isinstance(field.default, str) and field.default else ""


def print_settings(name, without=()):
    """Print the fields of the class `name`, but not those that the classes `without` declare."""
    inherited = {key for other in without for key in resolve_name(other).model_fields}
    print("\n| Key | Default | Meaning |\n|---|---|---|")
    for key, field in resolve_name(name).model_fields.items():
        if key not in inherited:
            description = field.description.replace("|", "\\|")
            print(f"| `{key}` | {format_default(field)} | {description} |")
    print()
