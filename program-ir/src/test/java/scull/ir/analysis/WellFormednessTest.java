package scull.ir.analysis;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.testing.Sketch;
import scull.ir.text.TextForm;

final class WellFormednessTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      program { }                                                      | block 0 is missing
      block 0 { while() {sub_block: block 0} }                         | block 0 runs block 0
      block 0 { while() {sub_block: block 7} }                         | block 0 runs block 7
      block 0 { while() {blocks: [block -1]} }                         | block 0 runs block -1
      block 0 { };block 1 parent 0 { while() {sub_block: block 1} }    | block 1 runs block 1
      block 0 { };block 1 parent 2 { };block 2 parent 1 { }            | block 1 has parent 2
      block 0 { };block 1 { }                                          | block 1 has parent -1
      block 0 { };block 1 parent 0 forward 2 { }                       | block 1 has forward block 2
      block 0 { };block 5 parent 0 { }                                 | block 1 calls itself block 5
      """)
  void refusesBadBlockReferences(String text, String message) {
    List<Diagnostic> faults =
        WellFormedness.checkStructure(TextForm.parse(text.replace(';', '\n'), "test"));
    assertThat(faults).extracting(Diagnostic::code).containsExactly("bad-block");
    assertThat(faults.get(0).message()).startsWith(message);
  }

  @Test
  void aBlockDoesNotSeeItsSiblingsVariables() {
    List<Diagnostic> faults =
        WellFormedness.checkStructure(
            TextForm.parse(
                """
        block 0 {
          var x: float32[1]
        }
        block 1 parent 0 {
          var own: float32[1]
          own = relu(X: x)
        }
        block 2 parent 0 {
          x = relu(X: own)
          x = tanh(X: own)
        }
        """,
                "test"));
    assertThat(faults).hasSize(1);
    assertThat(faults.get(0).render())
        .contains("\"own\" is used but never declared", "block 2, op 0 (relu)");
  }

  @Test
  void aReadNeedsAFeedAnEarlierWriteOrTheStartupProgram() {
    Sketch sketch =
        Sketch.of(
            """
        block 0 {
          var array: lod_tensor_array float32[1]
          a = sum(X: [x, w, late, array])
          late = relu(X: a)
          while() {sub_block: block 1}
        }
        block 1 parent 0 {
          var own: float32[1]
          own = relu(X: own)
        }
        """);
    assertThat(WellFormedness.unsetReads(sketch.main(), sketch.startup()))
        .extracting(WellFormedness.UnsetRead::name)
        .containsExactly("late", "own");
    assertThat(WellFormedness.unsetReads(sketch.main(), Program.empty()))
        .extracting(WellFormedness.UnsetRead::name)
        .containsExactly("w", "late", "own");
  }
}
