"""The one exception that users are meant to see."""


class SentilareError(Exception):
    """A mistake that the user can put right. The message names the place, cause and cure."""
