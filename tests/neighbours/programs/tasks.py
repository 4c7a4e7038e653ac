"""A Celery application whose queue and results are files in the working directory."""

import os

import asking
from celery import Celery

app = Celery(broker="filesystem://", backend=f"file://{os.getcwd()}")
app.conf.broker_transport_options = {"data_folder_in": ".", "data_folder_out": ".", "polling_interval": 0.05}
ask = app.task(name="ask")(asking.ask)
