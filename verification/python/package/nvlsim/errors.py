"""What nvlsim raises and warns of."""


class Error(Exception):
    """The base of nvlsim's exceptions."""


class InputError(Error, ValueError):
    """A file, a setting or an argument is not valid."""


class PeerError(Error):
    """A `Link` or an `OpenFabric` cannot go on, as its peer has broken the protocol."""


class CheckFailed(Error, AssertionError):
    """A scoreboard has findings, or a run did not pass."""


class SettingWarning(UserWarning):
    """A setting is valid, but cannot affect the run."""
