"""Serves the web console's bundle."""

from fastapi import APIRouter


def router() -> APIRouter:
    return APIRouter()
