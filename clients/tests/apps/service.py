"""A web service and a task, each of which makes one call to the API at API_URL."""

import os

import requests
from celery import Celery

tasks = Celery(broker="filesystem://")
folder = os.environ["QUEUE_FOLDER"]
tasks.conf.broker_transport_options = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), folder)


@tasks.task
def call_api():
    return requests.get(f"{os.environ['API_URL']}/users/someone").content


def wsgi(_, start_response):
    start_response("200 OK", [])
    return [call_api()]


async def asgi(_scope, _receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": call_api()})
