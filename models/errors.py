"""The errors that Trodden reports to its user instead of a traceback."""


class TroddenError(Exception):
    """Says what was wrong, where, and what to do about it."""


class InputError(TroddenError):
    """A file, setting or ontology cannot be used as it is."""


class ServiceError(TroddenError):
    """A server or another role is missing or not fit to use."""


class FormatError(TroddenError):
    """Stored data is damaged or was written by a newer release."""
