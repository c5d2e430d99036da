package scull.verify.symbolic;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashSet;
import scull.ir.Program;
import scull.ir.testing.Sketch;

/** An input and a program that is compared with it, each a {@link Sketch} that writes {@code y}. */
record Pair(Side input, Term expected, Side job, Term actual) {
  private static final String RESULT = "y";

  /** Feeds whatever is not written, and follows slices as a classic trainer does. */
  private record Fed(Terms terms) implements Surroundings {
    @Override
    public Term entry(String name) {
      return terms.of(Term.Kind.FED, name);
    }

    @Override
    public boolean runs(Machine machine, Site site) {
      Slices slices = new Slices(terms, machine);
      return slices.splits(site, "sections") || slices.joins(site);
    }
  }

  static Pair of(String input, String other) {
    Program program = Sketch.of(input).main();
    Side side =
        new Side(
            new Terms(),
            name -> program.root().vars().stream().anyMatch(var -> var.name().equals(name)));
    Side opposite = side.opposite();
    return new Pair(
        side, result(side, program), opposite, result(opposite, Sketch.of(other).main()));
  }

  private static Term result(Side side, Program program) {
    Machine machine = new Machine(side, "main.pb", program, new Fed(side.terms()));
    machine.run(0);
    assertThat(machine.writers()).containsKey(RESULT);
    return machine.value(RESULT);
  }

  void isEqual() {
    assertThat(actual).withFailMessage(this::contrast).isEqualTo(expected);
  }

  /** The words are those of a finding. */
  void differsIn(String words) {
    assertThat(actual).isNotEqualTo(expected);
    assertThat(contrast()).contains(words);
  }

  private String contrast() {
    return Divergence.find(expected, actual, input, job, new HashSet<>()).orElseThrow().contrast();
  }
}
