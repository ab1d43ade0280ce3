"""The error with which the site refuses a request."""


class RequestError(Exception):
    """The message is for the user, and `status` is the HTTP status to send it with."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
