package scull.ir.op;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;

/** The ops that bring data into a program and take results out: feed, fetch, and the readers. */
public final class DataOps {
  // Each is the name of an op, and of the variable through which Paddle's executor serves it.
  public static final String FEED = "feed";
  public static final String FETCH = "fetch";

  public static final String READ = "read";

  private static final ImmutableSet<String> SUPPLIERS = ImmutableSet.of(FEED, READ);

  private DataOps() {}

  /** The program without them. What they supplied is marked as a feed. */
  public static Program remove(Program program) {
    Set<String> holders =
        program.root().vars().stream()
            .filter(DataOps::isHolder)
            .map(Var::name)
            .collect(toImmutableSet());
    Set<String> fed = new HashSet<>();
    List<Op> rest = new ArrayList<>();
    for (Op op : program.root().ops()) {
      if (SUPPLIERS.contains(op.type())) {
        fed.addAll(op.outputNames());
      } else if (!op.type().equals(FETCH) && Collections.disjoint(op.distinctOutputs(), holders)) {
        rest.add(op);
      }
    }
    if (rest.size() == program.root().ops().size()) {
      return program;
    }
    return program
        .withRootOps(rest)
        .withRootVars(
            Lists.transform(
                program.root().vars(),
                var -> fed.contains(var.name()) ? var.with(Var.Flag.FEED, true) : var));
  }

  /** Whether only such ops use the variable. */
  public static boolean isHolder(Var var) {
    return switch (var.type().kind()) {
      case FEED_MINIBATCH, FEED_LIST, FETCH_LIST, READER -> true;
      default -> false;
    };
  }
}
