"""Says why a request to S3 failed.

boto3's own messages can hold the endpoint's whole URL or a request's headers, and so a password or a token. Only what
the server itself said is repeated.
"""

from botocore import exceptions

_CREDENTIALS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the AWS profile."
_ENDPOINT = "Check the network, the region and AWS_ENDPOINT_URL."
_KMS = "A bucket that is encrypted with a KMS key needs kms:Decrypt to read, and kms:GenerateDataKey to write."
_HINTS = {
    "AccessDenied": "Check the credentials. Reading needs s3:ListBucket too, or a missing key looks forbidden.",
    "InvalidAccessKeyId": _CREDENTIALS,
    "SignatureDoesNotMatch": _CREDENTIALS,
    "NoSuchBucket": "Create the bucket, or mend its name.",
    "NotImplemented": "The server must support conditional writes, with If-Match and If-None-Match.",
}
_TIMEOUTS = (exceptions.ReadTimeoutError, exceptions.ConnectTimeoutError)
_BROKEN_CONNECTIONS = (
    exceptions.ConnectionError,
    exceptions.ConnectionClosedError,
    exceptions.ResponseStreamingError,
    exceptions.IncompleteReadError,
)
_WRONG_CREDENTIALS = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.CredentialRetrievalError,
    exceptions.ProfileNotFound,
    exceptions.ConfigParseError,
)


def status_of(error: exceptions.ClientError) -> int:
    """Give the HTTP status of the server's answer."""
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def code_of(error: exceptions.ClientError) -> str:
    """Give the server's name for the error, such as NoSuchKey, or else its HTTP status."""
    return error.response.get("Error", {}).get("Code") or str(status_of(error))


def explain(error: Exception) -> str:
    """Say why boto3 raised this error, and what to do. The text follows "The store could not be read:"."""
    kind = type(error).__name__
    if isinstance(error, exceptions.ClientError):
        return _explain_answer(error)
    if isinstance(error, _TIMEOUTS):
        return f"the server did not answer in time. {_ENDPOINT}"
    if isinstance(error, exceptions.SSLError):
        return "the TLS connection failed. Check AWS_ENDPOINT_URL, and set AWS_CA_BUNDLE for a private certificate."
    if isinstance(error, _BROKEN_CONNECTIONS):
        return f"the connection could not be made, or broke ({kind}). {_ENDPOINT}"
    if isinstance(error, _WRONG_CREDENTIALS):
        return f"no usable credentials were found ({kind}). {_CREDENTIALS}"
    return (
        f"the request could not be made, or the answer was not an S3 server's ({kind}). Check that AWS_ENDPOINT_URL is "
        "an S3 server's URL, that the region is right, and that the credentials hold no line break."
    )


def _explain_answer(error: exceptions.ClientError) -> str:
    code = code_of(error)
    message = (error.response.get("Error", {}).get("Message") or "no reason given").rstrip(".")
    is_about_kms = code.startswith("KMS.") or "kms:" in message
    hint = _KMS if is_about_kms else _HINTS.get(code, "")
    if code.isdigit():  # an S3 server names its errors, so this is some other server or a proxy
        hint = _ENDPOINT
    return f"the server answered {code} ({message[:500]}). {hint}".rstrip()
