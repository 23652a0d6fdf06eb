"""run_substrait and embed_functions, with the real command. SubstraitCommandTest runs this.

Its argument is the engine.
"""

import datetime
import gc
import json
import os
import sys
import tempfile
import unittest
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.substrait as substrait

from flink_gpu import PlanError, _embedding, _substrait, embed_functions, run_substrait, udf

ENGINE = sys.argv.pop(1)
SCHEMA = pa.schema({"n": pa.int64()})
PLAN = substrait.serialize_expressions([pc.field("n") * 2], ["twice"], SCHEMA)


@udf(inputs=["BIGINT"], returns="BIGINT")
def same(n):
    return n


@udf(inputs=["BIGINT"], returns="BIGINT")
def other(n):
    return n


class Compiled:
    """What Ibis's compiler gives is a Protobuf message."""

    def SerializeToString(self):
        return bytes(PLAN)


class Embedding(unittest.TestCase):
    def test_another_consumer_finds_the_extension_in_its_place(self):
        embedded = embed_functions(Compiled(), same)
        self.assertIn(b"flinkgpu.v1.PythonFunctions", embedded)
        with self.assertRaisesRegex(pa.ArrowNotImplementedError, "Advanced extensions"):
            substrait.deserialize_expressions(embedded)

    def test_only_the_callers_own_functions_are_trusted(self):
        for plan in (PLAN, {"relations": []}, '\ufeff {"relations": []}'):
            embedded = embed_functions(plan, [same])
            self.assertTrue(_embedding.embed(embedded, [same, other])[1])
            self.assertFalse(_embedding.embed(embedded, [other])[1])

    def test_a_mistake_is_named(self):
        table = udf(inputs="n INT", returns="n INT", kind="table", name="rows")(lambda t: t)
        enhanced = {"advanced_extensions": {"enhancement": {"@type": "x/y.Z"}}}
        for plan, functions, message in [
            (PLAN, [len], "not marked with flink_gpu.udf"),
            (PLAN, [same, same], "Two functions are named same"),
            (PLAN, table, "cannot call the table function rows"),
            (bytes(PLAN)[:-9], same, "it ends within a field"),
            (b"", same, "neither a relation nor an expression"),
            ('{"relations": [', same, "JSON is damaged"),
            (enhanced, same, "it has the enhancement x/y.Z"),
            (pc.field("n"), same, "and not Expression"),
        ]:
            with self.subTest(message), self.assertRaisesRegex((TypeError, ValueError), message):
                embed_functions(plan, functions)


class Running(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(" with = blanks")))

    def topic(self, lines):
        (self.folder / "events").write_text("\n".join(lines))
        return {"events": self.folder / "events"}

    def test_code_that_came_with_the_plan_needs_its_own_leave(self):
        with self.assertRaisesRegex(PlanError, r"(?s)\[same, other\].*allow_embedded_code=True"):
            run_substrait(embed_functions(PLAN, same), self.topic([]), functions=other)

    def test_a_job_that_fails_midway_is_an_error_and_no_short_result(self):
        topics = self.topic([*(json.dumps({"n": n}) for n in range(50)), '{"n": "x"}'])
        reader = run_substrait(PLAN, topics, engine=ENGINE, options={"gpu.batch.max-rows": 10})
        self.assertEqual(reader.read_next_batch()["twice"].to_pylist()[:3], [0, 2, 4])
        with self.assertRaisesRegex(PlanError, "offset 50"):
            reader.read_all()

    def test_a_command_ends_with_its_reader(self):
        stream = self.folder / "stream"
        pa.ipc.new_stream(stream, SCHEMA).close()
        launcher = self.folder / "endless"
        launcher.write_text(f'#!/bin/sh\necho $$ >"{stream}.pid"\ncat "{stream}"\nexec sleep 600\n')
        launcher.chmod(0o755)
        reader = run_substrait(PLAN, {}, launcher=launcher)
        process = int(Path(f"{stream}.pid").read_text())
        os.kill(process, 0)
        del reader
        gc.collect()
        self.assertRaises(ProcessLookupError, os.kill, process, 0)

    def test_a_window_may_be_a_timedelta(self):
        self.assertEqual(_substrait._text(datetime.timedelta(minutes=1.5)), "90000ms")


if __name__ == "__main__":
    unittest.main()
