"""The lint of layers finds each kind of fault."""
import pathlib
import tempfile
import unittest

import layers


def faults_of(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return list(layers.faults(pathlib.Path(folder)))


class Layers(unittest.TestCase):
    def test_a_file_may_include_its_own_folder_and_earlier_ones(self):
        text = '#include "sim/defense/kinds/pad.h"\n#include "base/map.h"\n#include <fabtap/trace.h>\n'
        self.assertEqual(faults_of({"lib/sim/defense/a.c": text + "#include <pcap/pcap.h>\n"}), [])

    def test_a_later_folder_is_refused(self):
        for name, included in (("lib/trace/a.c", '"input/flow/meter.h"'), ("lib/output/a.c", '"output/page/page.h"'),
                               ("lib/base/a.h", "<fabtap/trace.h>"), ("include/fabtap/trace.h", "<fabtap/load.h>")):
            with self.subTest(name):
                (fault,) = faults_of({name: f"#include {included}\n"})
                self.assertIn(f"may not include {included[1:-1]}", fault)

    def test_analysis_may_not_see_inputs(self):
        (fault,) = faults_of({"lib/analysis/steps/a.c": '#include "input/decode/packet.h"\n'})
        self.assertIn("analysis may not include", fault)

    def test_a_new_folder_needs_a_place(self):
        (fault,) = faults_of({"lib/extras/a.c": ""})
        self.assertIn("in no layer", fault)

    def test_a_type_name_has_one_meaning(self):
        for other in ("typedef struct {\n    int a;\n} ft_x;\n", "typedef enum { A } ft_x;\n", "typedef int ft_x;\n"):
            with self.subTest(other):
                self.assertEqual(faults_of({"lib/base/a.h": "typedef FT_LIST(int) ft_x;\n", "lib/trace/b.c": other}),
                                 ["ft_x is defined in base/a.h and trace/b.c"])
