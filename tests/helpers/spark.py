"""Spark on two local cores, bound to loopback."""

import os
import sys
from contextlib import contextmanager
from unittest.mock import patch

from pyspark import SparkContext
from pyspark.sql import SparkSession


@contextmanager
def local_spark(folder):
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable):
        spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    java = SparkContext._gateway.proc
    try:
        yield spark
    finally:
        spark.stop()
        SparkContext._gateway.shutdown()
        SparkContext._gateway = SparkContext._jvm = None
        java.stdin.close()  # which is its sign to exit
        java.wait(60)
