"""The schemas themselves, and the check that holds outputs to them."""
import copy

import jsonschema

import conformance
import usage
from outputs import PIPELINE, OutputTest

FILES = sorted(path.name for path in conformance.SCHEMAS.glob("*.schema.json"))


class Files(OutputTest):
    def test_every_command_with_json_has_a_schema_and_a_test(self):
        commands = [command for command in usage.commands() if "--json" in usage.options(command)]
        self.assertEqual(FILES, sorted(f"{name}.schema.json" for name in [*commands, "common"]))
        tests = "".join(path.read_text() for path in (conformance.ROOT / "tests" / "schemas").glob("test_*.py"))
        self.assertEqual([name for name in commands if f'assert_every_field_was_seen("{name}"' not in tests], [])

    def test_each_is_valid_describes_its_fields_and_leaves_room(self):
        for file in FILES:
            with self.subTest(file):
                jsonschema.Draft202012Validator.check_schema(conformance.load(file))
                for path, field in conformance.fields(conformance.load(file)):
                    described = field if "description" in field else conformance.follow(file, field["$ref"])[1]
                    self.assertTrue(described["description"].endswith("."), path)
                self.assertNotRegex((conformance.SCHEMAS / file).read_text(), r'Properties": false|"enum"')

    def test_what_a_later_release_adds_is_valid_but_fails_here_until_it_is_described(self):
        report = self.check("analyze", PIPELINE)
        report["jobs"][0]["cadence"]["tempo"] = 1
        report["jobs"][0]["groups"][0]["role"] = "context"
        self.assertEqual(conformance.errors("analyze.schema.json", report), [])
        self.assertEqual(conformance.faults("analyze", report, set()),
                         ["/jobs/*/cadence/tempo is not in schemas/analyze.schema.json",
                          "/jobs/*/groups/*/role = context is not in schemas/analyze.schema.json"])

    def test_a_field_that_goes_or_changes_type_is_invalid(self):
        report = self.check("analyze", PIPELINE)
        for spoil in (lambda job: job["model"].pop("parameters_low"), lambda job: job["parallelism"].update(pp="4"),
                      lambda job: job["steps"][3].update(end_s=None), lambda job: job.update(confidence=2)):
            spoilt = copy.deepcopy(report)
            spoil(spoilt["jobs"][0])
            self.assertEqual(len(conformance.errors("analyze.schema.json", spoilt)), 1)

    def test_an_event_is_held_to_its_own_fields(self):
        stop = self.check("watch", "-r", PIPELINE)
        self.assertIn(": 'step' is a required property", conformance.faults("watch", {**stop, "event": "step"}, set()))
        self.assertEqual(conformance.faults("watch", {**stop, "step": 1}, set()),
                         ["/step is not in schemas/watch.schema.json"])
