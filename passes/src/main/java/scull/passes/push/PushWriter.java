package scull.passes.push;

import static scull.ir.TensorType.UNKNOWN;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Streams;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.ir.op.RemoteOps.PushedSlot;
import scull.passes.StoredValues;
import scull.plan.IdLayout;
import scull.plan.ProgramPlan;
import scull.plan.Push;
import scull.plan.SparseTable;
import scull.plan.model.Feed;
import scull.plan.spec.Mode;

/** Writes push ops, in the forms that Paddle's kernel gets right. */
final class PushWriter {
  /** A table, and how gradients are scaled on the way to it. */
  record Target(SparseTable table, Push push, Optional<String> rate) {}

  private final ProgramPlan plan;
  private final Edit edit;
  private final Edit startup;
  private final boolean hasSequences;
  private int pushes;

  PushWriter(ProgramPlan plan, Edit edit, Edit startup) {
    this.plan = plan;
    this.edit = edit;
    this.startup = startup;
    this.hasSequences = plan.model().feeds().stream().anyMatch(feed -> feed.type().lodLevel() > 0);
  }

  /**
   * @param paddingsDiffer whether a row that one lookup pads with is an ordinary row to another
   */
  void pushParts(Emitter emit, Target target, List<Part> parts, boolean paddingsDiffer) {
    UnaryOperator<String> scaled = scaling(emit, target, evenShare(plan.averages(target.table())));
    ListMultimap<Long, PushedSlot> byPadding =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    List<PushedSlot> paddingRows = new ArrayList<>();
    for (Part part : parts) {
      String gradient = scaled.apply(part.gradient());
      byPadding.putAll(part.lookup().padding(), slots(emit, target, part, gradient));
      if (paddingsDiffer
          && part.lookup().padding() != Lookup.NO_PADDING
          && part.lookup().hasSparseGradient()) {
        // On one machine a sparse gradient trains the padding row too. Here another lookup reads
        // it.
        String rows = emit.reshape(gradient, UNKNOWN, target.table().width());
        paddingRows.add(
            new PushedSlot(
                emit.constant(DataType.INT64, (double) part.lookup().padding(), 1, 1),
                emit.matmul(emit.transpose(part.paddingMask(emit)), rows),
                part.lookup().slot()));
      }
    }
    RemoteOps.Counts counts = counts(emit, target);
    if (target.push().counts().isEmpty()) {
      byPadding.putAll(Lookup.NO_PADDING, paddingRows);
    } else if (!paddingRows.isEmpty()) {
      write(emit, target, Lookup.NO_PADDING, paddingRows, shownOnce());
    }
    byPadding
        .keySet()
        .forEach(padding -> write(emit, target, padding, byPadding.get(padding), counts));
  }

  /** In sync mode every trainer has the merged gradient of all, and pushes an even share of it. */
  void pushMerged(Emitter emit, Target target, String ids, String gradient) {
    Optional<String> share = evenShare(plan.mode() == Mode.SYNC || plan.averages(target.table()));
    write(
        emit,
        target,
        Lookup.NO_PADDING,
        List.of(new PushedSlot(ids, scaling(emit, target, share).apply(gradient), 0)),
        shownOnce());
  }

  private Optional<String> evenShare(boolean applies) {
    return applies
        ? Optional.of(stored(plan.names().evenShare(), DataType.FLOAT32, 1, 1))
        : Optional.empty();
  }

  /**
   * A push that stands for the optimizer's step. It names the op's other inputs, such as the rate,
   * so that they are kept, and are at hand wherever a pipeline puts it.
   *
   * @param ofKeys the counts of a merged gradient's rows
   */
  void pushToTrain(
      Emitter emit, Target target, List<PushedSlot> slots, Optional<RemoteOps.Counts> ofKeys) {
    SparseTable table = target.table();
    Op optimizer = target.push().training().orElseThrow().optimizer();
    List<String> scalars =
        optimizer.distinctInputs().stream().filter(name -> edit.tensor(name).rank() < 2).toList();
    List<PushedSlot> all = new ArrayList<>(slots);
    all.add(emptySlot(emit, table));
    emit.add(
        RemoteOps.push(
                table.id(),
                table.width(),
                Lookup.NO_PADDING,
                false,
                all,
                ofKeys.orElseGet(() -> counts(emit, target)))
            .withInput("Scalars", scalars));
  }

  private RemoteOps.Counts counts(Emitter emit, Target target) {
    return target
        .push()
        .counts()
        .map(
            entry ->
                new RemoteOps.Counts(
                    emit.cast(entry.show(), DataType.FLOAT32),
                    emit.cast(entry.click(), DataType.FLOAT32)))
        .orElseGet(this::shownOnce);
  }

  private void write(
      Emitter emit, Target target, long padding, List<PushedSlot> slots, RemoteOps.Counts counts) {
    SparseTable table = target.table();
    List<PushedSlot> all = new ArrayList<>(slots);
    if (plan.mode() == Mode.SYNC) {
      all.add(
          new PushedSlot(
              stored(plan.names().markerIds(pushes), DataType.INT64, 0, 0, 1),
              stored(plan.names().markerRows(pushes), DataType.FLOAT32, 0, 0, table.width()),
              0));
    }
    all.add(emptySlot(emit, table));
    emit.add(RemoteOps.push(table.id(), table.width(), padding, table.countsShows(), all, counts));
    pushes++;
  }

  /**
   * The kernel multiplies gradients by the batch size, but only if all slots agree on one. An empty
   * slot agrees with none, so the factor is 1 for every batch and every layout of ids.
   */
  private PushedSlot emptySlot(Emitter emit, SparseTable table) {
    return new PushedSlot(
        stored(plan.names().prefix() + "no_ids", DataType.INT64, 0, 0, 1),
        emit.constant(DataType.FLOAT32, 0, 0, table.width()),
        0);
  }

  /** The kernel walks ids by their first LoD level, and reads counts by sequence or else by id. */
  private List<PushedSlot> slots(Emitter emit, Target target, Part part, String gradient) {
    TensorType type = edit.tensor(part.ids());
    long columns = IdLayout.columns(type).orElse(0);
    int slot = part.lookup().slot();
    if (target.push().counts().isPresent() && columns > 1) {
      List<String> ids =
          emit.splitColumns(
              emit.withoutLod(
                  emit.reshape(emit.cast(part.ids(), DataType.INT64), UNKNOWN, columns)),
              (int) columns);
      List<String> rows =
          emit.splitColumns(
              emit.reshape(gradient, UNKNOWN, columns * target.table().width()), (int) columns);
      return Streams.zip(
              ids.stream(),
              rows.stream(),
              (column, ofColumn) -> new PushedSlot(column, ofColumn, slot))
          .toList();
    }
    boolean isFeed = edit.var(part.ids()).is(Var.Flag.FEED);
    // A computed tensor may carry a LoD that its declaration does not show.
    boolean walkable =
        (isFeed || target.push().counts().isPresent())
            ? IdLayout.tellsSamplesApart(type) || type.lodLevel() == 0
            : !hasSequences;
    String ids =
        walkable && type.rank() == 2 ? emit.cast(part.ids(), DataType.INT64) : part.idColumn(emit);
    return List.of(new PushedSlot(walkable ? ids : emit.transpose(ids), gradient, slot));
  }

  /** Scales a gradient, but not the columns in which it carries show and click counts. */
  private UnaryOperator<String> scaling(Emitter emit, Target target, Optional<String> share) {
    Optional<Feed> sized =
        plan.model().feeds().stream()
            .filter(feed -> target.push().perSample())
            .min(Comparator.comparingInt(feed -> feed.type().lodLevel()));
    if (target.push().factor() == 1
        && target.rate().isEmpty()
        && sized.isEmpty()
        && share.isEmpty()) {
      return gradient -> gradient;
    }
    String factor = emit.constant(DataType.FLOAT32, target.push().factor(), 1);
    if (target.rate().isPresent()) {
      factor =
          emit.apply(Binary.MULTIPLY, factor, emit.cast(target.rate().get(), DataType.FLOAT32));
    }
    if (sized.isPresent()) {
      factor =
          emit.apply(
              Binary.MULTIPLY,
              factor,
              emit.cast(emit.leadingExtents(sized.get().name(), 1), DataType.FLOAT32));
    }
    if (target.table().countsShows()) {
      String weights =
          emit.apply(
              Binary.MULTIPLY,
              emit.constant(DataType.FLOAT32, 1, target.table().width() - 2),
              factor);
      factor = emit.concat(List.of(emit.constant(DataType.FLOAT32, 1, 2), weights));
    }
    String total = share.isPresent() ? emit.apply(Binary.MULTIPLY, factor, share.get()) : factor;
    return gradient -> emit.apply(Binary.MULTIPLY, gradient, total);
  }

  private RemoteOps.Counts shownOnce() {
    return new RemoteOps.Counts(
        stored(plan.names().prefix() + "one_show", DataType.FLOAT32, 1, 1),
        stored(plan.names().prefix() + "no_click", DataType.FLOAT32, 0, 1));
  }

  private String stored(String name, DataType type, double value, long... shape) {
    return StoredValues.declare(edit, startup, name, TensorType.of(type, shape), value);
  }
}
