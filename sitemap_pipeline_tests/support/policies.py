"""Credentials for the tests' MinIO that may do only what a policy in docs/deploy allows."""

import boto3

from sitemap_pipeline_tests.support.services import ROOT


def credentials_for(policy_file, buckets):
    """Environment variables. `buckets` gives the real name for each bucket that the policy names."""
    policy = (ROOT / "docs" / "deploy" / policy_file).read_text()
    for example, real in buckets.items():
        policy = policy.replace(example, real)
    role = {"RoleArn": "arn:minio:iam:::role/unused", "RoleSessionName": "test"}
    granted = boto3.Session().client("sts").assume_role(Policy=policy, **role)["Credentials"]
    return {
        "AWS_ACCESS_KEY_ID": granted["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": granted["SecretAccessKey"],
        "AWS_SESSION_TOKEN": granted["SessionToken"],
    }
