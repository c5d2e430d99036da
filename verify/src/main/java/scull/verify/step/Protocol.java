package scull.verify.step;

import com.google.common.base.Splitter;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;
import scull.verify.symbolic.Attributes;
import scull.verify.symbolic.Site;

/** The attributes that a runtime reads from its communication ops. It ignores others silently. */
public enum Protocol {
  TABLES(
      """
      send table_id:int is_sparse:int send_varnames:strings
      send_barrier trainer_id:int endpoints:strings half_async:bool
      fetch_barrier trainer_id:int endpoints:strings
      distributed_lookup_table table_id:int padding_idx:long lookup_table_version:string \
      dtype:int is_test:bool is_distributed:bool
      distributed_push_sparse table_id:int size:int padding_idx:long dtype:int use_cvm_op:bool \
      slots:ints! is_distributed:bool is_test:bool push_sparse_version:string
      borrow_rows table_id:int! slot:int! padding_idx:long! parts:ints! keeps:floats! updates:int!
      return_rows table_id:int!
      trade_weights table_id:int!
      send_and_recv message_name:string! send_var_name:strings! recv_var_name:strings! \
      mode:string next_endpoints:strings previous_endpoints:strings trainer_id:int endpoints:strings
      heter_listen_and_serv endpoint:string fanin:int message_to_block_id:strings! \
      optimize_blocks:blocks! pserver_id:int distributed_mode:int rpc_exec_thread_num:int
      fake_init shape:longs!"""),
  CLASSIC(
      """
      send epmap:strings! trainer_id:int sections:longs send_varnames:strings num:int \
      merge_add:bool use_send_handler:bool
      recv epmap:strings! trainer_id:int with_barrier:bool varnames:strings recv_varnames:strings \
      do_not_run:int
      send_barrier endpoints:strings! trainer_id:int half_async:bool
      fetch_barrier endpoints:strings! trainer_id:int
      distributed_lookup_table table_names:strings! endpoints:strings! height_sections:longs! \
      trainer_id:int padding_idx:long dtype:int lookup_table_version:string
      listen_and_serv endpoint:string! pserver_id:int Fanin:int! distributed_mode:int! \
      optimize_blocks:blocks! grad_to_block_id:strings! checkpint_block_id:int dc_asgd:bool \
      lr_decay_block_id:int prefetch_var_name_to_block_id:strings sparse_grad_to_param:strings \
      rpc_send_thread_num:int rpc_get_thread_num:int rpc_prefetch_thread_num:int
      fake_init shape:longs!""");

  static final DiagnosticType ATTRIBUTE = DiagnosticType.error("check-attribute", "%s %s", "%3$s");

  private static final String REQUIRED = "!";

  private final String schema;

  Protocol(String schema) {
    this.schema = schema;
  }

  /** Checks every communication op of a program. */
  public void check(String file, Program program, Findings findings) {
    Map<String, Map<String, String>> byType = new HashMap<>();
    for (String line : Splitter.on('\n').split(schema)) {
      int end = line.indexOf(' ');
      byType.put(
          line.substring(0, end),
          Splitter.on(' ').withKeyValueSeparator(':').split(line.substring(end + 1)));
    }
    for (Block block : program.blocks()) {
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        Map<String, String> declared = byType.get(op.type());
        if (declared != null) {
          check(new Site(file, block.index(), index, op), declared, findings);
        }
      }
    }
  }

  private static void check(Site site, Map<String, String> declared, Findings findings) {
    Op op = site.op();
    BiConsumer<String, String> report =
        (problem, help) ->
            findings.report(ATTRIBUTE.with(op.type(), problem, help).at(site.describe()));
    for (Attribute attribute : op.attributes()) {
      String name = attribute.name();
      String kind = declared.getOrDefault(name, "").replace(REQUIRED, "");
      if (kind.isEmpty() && !Attributes.isNote(name)) {
        report.accept(
            "has the attribute \"" + name + "\", which Paddle ignores",
            Wording.suggestion(name, declared.keySet()));
      } else if (!kind.isEmpty() && !fits(attribute.value(), kind)) {
        report.accept("has \"" + name + "\" of the wrong type", "Paddle reads it as " + kind);
      }
    }
    declared.forEach(
        (name, kind) -> {
          if (kind.endsWith(REQUIRED) && op.attribute(name).isEmpty()) {
            report.accept(
                "lacks the attribute \"" + name + "\"", "Paddle has no usable default for it");
          }
        });
  }

  /** Paddle widens an int where it wants a long or a bool, and converts nothing else. */
  private static boolean fits(Value value, String kind) {
    return switch (kind) {
      case "int" -> value instanceof Value.Int32;
      case "long" -> value instanceof Value.Int64 || value instanceof Value.Int32;
      case "bool" -> value instanceof Value.Bool || value instanceof Value.Int32;
      case "string" -> value instanceof Value.Text;
      case "strings" -> value instanceof Value.Texts;
      case "ints" -> value instanceof Value.Int32s;
      case "floats" -> value instanceof Value.Float32s;
      case "longs" -> value instanceof Value.Int64s || value instanceof Value.Int32s;
      default -> value instanceof Value.BlockRefs blocks && !blocks.indices().isEmpty();
    };
  }
}
