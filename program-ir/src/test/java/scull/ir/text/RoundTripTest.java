package scull.ir.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.HashSet;
import java.util.Set;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.EdgeCasesMode;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.diagnostic.UsageException;

@PropertyDefaults(edgeCases = EdgeCasesMode.NONE)
class RoundTripTest {
  @Provide
  Arbitrary<Program> programs() {
    return ArbitraryPrograms.programs();
  }

  @Provide
  Arbitrary<Op> ops() {
    return ArbitraryPrograms.ops();
  }

  @Property(seed = "1", tries = 1000)
  void anyProgramSurvivesAFile(@ForAll("programs") Program program) {
    String stored = new String(TextForm.print(program).getBytes(UTF_8), UTF_8);
    assertThat(TextForm.looksLikeTextForm(stored)).isTrue();
    assertThat(TextForm.parse(stored, "p")).isEqualTo(program);
    assertThat(TextForm.parse("\ufeff" + stored.replace("\n", "\r\n"), "p")).isEqualTo(program);
  }

  @Property(seed = "2", tries = 1000)
  void anyOpIsOneLineOfTheShortForm(@ForAll("ops") Op op) {
    String line = TextForm.print(op);
    assertThat(line).doesNotContain("\n", "\r");
    assertThat(TextForm.looksLikeTextForm(line)).isTrue();
    assertThat(TextForm.parse(line, "p").root().ops()).containsExactly(op);
  }

  @Property(seed = "3", tries = 15)
  void aFileCutAnywhereIsReportedAsCutOff(@ForAll("programs") Program program) {
    String text = TextForm.print(program).stripTrailing();
    for (int length = 1; length < text.length(); length++) {
      String prefix = text.substring(0, length);
      assertThatThrownBy(() -> TextForm.parse(prefix, "p"), "%s", prefix)
          .isInstanceOf(UsageException.class)
          .hasMessageStartingWith("error[text-cut-off]");
    }
  }

  @Property(seed = "4", tries = 1000)
  void aDamagedFileIsReadOrRefusedWithAPosition(
      @ForAll("programs") Program program,
      @ForAll @IntRange(max = 100_000) int where,
      @ForAll @IntRange(min = 9, max = 126) int replacement) {
    StringBuilder text = new StringBuilder(TextForm.print(program));
    text.setCharAt(where % text.length(), (char) replacement);
    Program read;
    try {
      read = TextForm.parse(text.toString(), "p");
    } catch (UsageException refusal) {
      assertThat(refusal.diagnostics().get(0).location()).matches("p:\\d+:\\d+");
      assertThat(refusal.diagnostics().get(0).help()).isNotEmpty();
      return;
    }
    assertThat(TextForm.parse(TextForm.print(read), "p")).isEqualTo(read);
  }

  @Example
  void theGeneratorKnowsEveryKindOfValue() {
    Set<Class<?>> generated = new HashSet<>();
    ArbitraryPrograms.values().sampleStream().limit(5000).forEach(v -> generated.add(v.getClass()));
    generated.add(Value.Scalar.class);
    assertThat(generated)
        .contains(Value.class.getPermittedSubclasses())
        .contains(Value.Scalar.class.getPermittedSubclasses());
  }
}
