package scull.passes.classic;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.op.Slots;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Stored;

/**
 * Writes the programs that save and load what a job stores. Each variable has one file, named by
 * its position in the plan, so that no name of the user's becomes a path.
 */
public final class CheckpointPrograms {
  /** What stands for the files' folder until launch. */
  public static final String FOLDER = "{folder}";

  /** The attributes that start with {@link #FOLDER}. */
  public static final ImmutableList<String> PATH_ATTRIBUTES = ImmutableList.of("dir", "file_path");

  /** The file of the step count that job.yaml's schedules follow. */
  public static final String STEPS_FILE = "steps";

  /** A notified server writes to this variable, and aborts if it is not declared. */
  static final String NOTIFIED_PATH = "kLookupTablePath";

  private static final String PATH = "file_path";

  private CheckpointPrograms() {}

  public static String file(int variable) {
    return Integer.toString(variable);
  }

  /** The files that saving gives: one, or one for each slice that its server writes. */
  public static List<String> savedFiles(int variable, Stored stored) {
    return stored.distributed()
        ? IntStream.range(0, stored.distinctPieces().size())
            .mapToObj(block -> file(variable) + ".block" + block)
            .toList()
        : List.of(file(variable));
  }

  /** What trainer 0 runs between steps. */
  public static Program save(ClassicPlan plan) {
    Edit edit = new Edit(Program.empty(), plan.names().prefix());
    TreeSet<Integer> notified = new TreeSet<>();
    for (int index = 0; index < plan.stored().size(); index++) {
      Stored stored = plan.stored().get(index);
      if (stored.distributed()) {
        stored.pieces().forEach(piece -> notified.add(piece.server()));
      } else if (stored.pieces().isEmpty()) {
        edit.declare(stored.variable());
        edit.append(List.of(save(stored.name(), file(index))));
      } else {
        edit.append(List.of(Rpc.recvSave(stored, path(file(index)))));
      }
    }
    // One notice makes a server save its slices of every such table.
    plan.stored().stream()
        .filter(Stored::distributed)
        .findFirst()
        .ifPresent(
            table ->
                edit.append(
                    List.of(Rpc.checkpointNotify(List.copyOf(notified), FOLDER, table.name()))));
    return edit.apply();
  }

  static List<Op> savesOnServer(ClassicPlan plan, int server) {
    List<Op> ops = new ArrayList<>();
    for (int index = 0; index < plan.stored().size(); index++) {
      Stored stored = plan.stored().get(index);
      for (int block = 0; stored.distributed() && block < stored.distinctPieces().size(); block++) {
        Stored.Piece piece = stored.pieces().get(block);
        if (piece.server() == server) {
          ops.add(save(piece.variable().name(), savedFiles(index, stored).get(block)));
        }
      }
    }
    return ops;
  }

  /** Follows a server's startup program. It reads its own rows out of whole files. */
  public static Program loadOnServer(ClassicPlan plan, int server) {
    Edit edit = loadingSteps(plan, !plan.isGeo());
    for (int index = 0; index < plan.stored().size(); index++) {
      Stored stored = plan.stored().get(index);
      for (Stored.Piece piece : stored.piecesOn(server)) {
        Op load = load(edit, piece.variable(), file(index));
        if (stored.isSliced()) {
          long width = stored.type().elements().orElseThrow() / stored.type().shape().get(0);
          load =
              load.with("seek", Value.of(piece.firstRow() * width))
                  .with("shape", Value.longs(piece.shape()));
        }
        edit.append(List.of(load));
      }
    }
    return edit.apply();
  }

  /** Follows a trainer's startup program, for the state that is its own. */
  public static Program loadOnTrainer(ClassicPlan plan) {
    Edit edit = loadingSteps(plan, plan.isGeo());
    for (int index = 0; index < plan.stored().size(); index++) {
      if (plan.stored().get(index).onTrainers()) {
        edit.append(List.of(load(edit, plan.stored().get(index).variable(), file(index))));
      }
    }
    return edit.apply();
  }

  private static Edit loadingSteps(ClassicPlan plan, boolean countsHere) {
    Edit edit = new Edit(Program.empty(), plan.names().prefix());
    Schedules.counter(plan)
        .filter(unused -> countsHere)
        .ifPresent(steps -> edit.append(List.of(load(edit, steps, STEPS_FILE))));
    return edit;
  }

  private static Op load(Edit edit, Var var, String file) {
    edit.declare(var);
    return Op.of("load").withOutput(Slots.OUT, var.name()).with(PATH, Value.of(path(file)));
  }

  private static Op save(String name, String file) {
    return Op.of("save").withInput(Slots.X, name).with(PATH, Value.of(path(file)));
  }

  private static String path(String file) {
    return FOLDER + "/" + file;
  }
}
