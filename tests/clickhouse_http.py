"""chdb behind as much of ClickHouse's HTTP interface as clickhouse-connect's real client needs."""

import base64
import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from clickhouse_connect.driver.exceptions import Error

from tests import backends

USER, PASSWORD = "reader", "sw0rd@fish"
_OF_HTTP = re.compile(r"query|query_id|database|session_.*|.*http.*|wait_end.*|client_protocol.*")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        given = dict(parse_qsl(urlsplit(self.path).query))
        sql = given.get("query", "") + self.rfile.read(int(self.headers["Content-Length"])).decode()
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self._answer(403, b"Code: 516. DB::Exception: Authentication failed", 516)
        settings = {name: x for name, x in given.items() if not _OF_HTTP.fullmatch(name)}
        with closing(backends.ClickHouse(settings=settings).connection) as client:
            try:
                result = client.raw_query(sql)
            except Error as error:
                return self._answer(500, str(error).encode(), error.code)
        return self._answer(200, self.server.alter(sql, result))

    def _answer(self, status, body, code=None):
        self.send_response(status)
        if code is not None:
            self.send_header("X-ClickHouse-Exception-Code", str(code))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Front(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.alter = lambda sql, result: result  # a test may damage a result on its way
        self.url = f"clickhouse://{USER}:sw0rd%40fish@127.0.0.1:{self.server_port}/default"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
