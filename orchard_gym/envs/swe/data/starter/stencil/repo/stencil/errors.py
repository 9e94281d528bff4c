"""Exceptions raised by the package."""


class TemplateError(Exception):
    """Base class of template errors, with the place they come from."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.name: str | None = None
        self.line = line

    def locate(self, name: str, line: int) -> None:
        """Fill in whatever is not yet known about the place."""
        self.name = self.name or name
        self.line = self.line or line

    def __str__(self) -> str:
        return f"{self.name}:{self.line}: {self.message}" if self.name else self.message


class TemplateSyntaxError(TemplateError):
    """A template cannot be parsed."""


class TemplateNotFound(TemplateError):
    """No loader has a template of that name."""


class RenderError(TemplateError):
    """A template cannot be rendered with the given values."""
